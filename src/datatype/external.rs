//! external32, the standard's portable representation: packed, big-endian, and with fixed sizes.

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert};

use super::{Buffer, Datatype, Float, Kind, Predefined};

/// What is converted at a time, rounded down to whole values.
const STAGE: usize = 1 << 16;

impl Predefined {
    /// Never more than its size in memory.
    pub fn external_size(self) -> usize {
        match (self, self.kind()) {
            (Predefined::Long | Predefined::UnsignedLong, _) => 4,
            (Predefined::Wchar, _) => 2,
            (_, Kind::Pair(value, index)) => value.external_size() + index.external_size(),
            _ => self.size(),
        }
    }

    /// Converts one value. An integer that is too wide loses its upper bytes, as the standard advises.
    fn convert(self, direction: Direction, native: &mut [u8], external: &mut [u8]) {
        match self.kind() {
            Kind::Pair(value, index) => {
                let (native, external) =
                    (native.split_at_mut(value.size()), external.split_at_mut(value.external_size()));
                value.convert(direction, native.0, external.0);
                index.convert(direction, native.1, external.1);
            }
            Kind::Complex(float) => {
                for (native, external) in native.chunks_mut(float.size()).zip(external.chunks_mut(float.size())) {
                    convert_scalar(Kind::Real(float), direction, native, external);
                }
            }
            kind => convert_scalar(kind, direction, native, external),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Export,
    Import,
}

const _: () = assert!(cfg!(target_endian = "little"));

fn convert_scalar(kind: Kind, direction: Direction, native: &mut [u8], external: &mut [u8]) {
    let extended = kind == Kind::Real(Float::Extended);
    let mut bytes = [0; 16];
    if direction == Direction::Export {
        bytes[..native.len()].copy_from_slice(native);
        let mut bits = u128::from_le_bytes(bytes);
        if extended {
            let value = X87DoubleExtended::from_bits(bits & ((1 << X87DoubleExtended::BITS) - 1));
            bits = FloatConvert::<Quad>::convert(value, &mut false).value.to_bits();
        }
        external.copy_from_slice(&bits.to_be_bytes()[16 - external.len()..]);
    } else {
        if matches!(kind, Kind::Signed(_)) && external[0] >= 0x80 {
            bytes.fill(0xff);
        }
        bytes[16 - external.len()..].copy_from_slice(external);
        let mut bits = u128::from_be_bytes(bytes);
        if extended {
            bits = FloatConvert::<X87DoubleExtended>::convert(Quad::from_bits(bits), &mut false).value.to_bits();
        }
        native.copy_from_slice(&bits.to_le_bytes()[..native.len()]);
    }
}

impl Datatype {
    /// The size of one element in external32.
    pub fn external_size(&self) -> usize {
        self.signature.external_size(self.size())
    }

    /// Converts the elements of this type in `native`, and stores them at the start of `external`, which has room.
    pub fn export(&self, native: &Buffer, external: &Buffer) {
        self.convert(Direction::Export, native, external);
    }

    /// Converts the whole basic elements in `external`, as far as `native`, an array of this type, has room for them.
    /// Returns the number of packed bytes that it set.
    pub fn import(&self, external: &Buffer, native: &Buffer) -> usize {
        self.convert(Direction::Import, native, external)
    }

    fn convert(&self, direction: Direction, native: &Buffer, external: &Buffer) -> usize {
        let (mut native_at, mut external_at) = (0, 0);
        let (mut natives, mut externals) = (Vec::new(), Vec::new());
        for (named, bytes) in self.signature.stretches(native.len()).filter(|&(_, bytes)| bytes > 0) {
            let (size, external_size) = (named.size(), named.external_size());
            let mut left = bytes / size;
            while left > 0 {
                let count = left.min(STAGE / size).min((external.len() - external_at) / external_size);
                if count == 0 {
                    return native_at;
                }
                natives.resize(count * size, 0);
                externals.resize(count * external_size, 0);
                match direction {
                    Direction::Export => native.read(native_at, &mut natives),
                    Direction::Import => external.read(external_at, &mut externals),
                }
                for (native, external) in natives.chunks_mut(size).zip(externals.chunks_mut(external_size)) {
                    named.convert(direction, native, external);
                }
                match direction {
                    Direction::Export => external.write(external_at, &externals),
                    Direction::Import => native.write(native_at, &natives),
                }
                (native_at, external_at, left) =
                    (native_at + natives.len(), external_at + externals.len(), left - count);
            }
        }
        native_at
    }
}
