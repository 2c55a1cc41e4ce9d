//! The type signature: which predefined types a datatype holds, in order, without their displacements.

use std::sync::Arc;

use super::{Kind, Predefined};

/// A signature is some number of repetitions of a period. The number of packed bytes tells how many.
#[derive(Clone, Debug)]
pub(super) enum Signature {
    Uniform(Predefined),
    Mixed(Arc<Period>),
}

#[derive(Debug)]
pub(super) struct Period {
    /// At least two, each with its number of packed bytes, which is not zero.
    fields: Vec<(usize, Signature)>,
    size: usize,
    elements: usize,
    external_size: usize,
}

impl Signature {
    /// The fields one after another. Their sizes add up to no more than `isize::MAX`.
    pub fn concatenate(all: impl IntoIterator<Item = (usize, Signature)>) -> Signature {
        let mut fields: Vec<(usize, Signature)> = Vec::new();
        for (size, signature) in all.into_iter().filter(|&(size, _)| size > 0) {
            match (fields.last_mut(), signature) {
                (Some((total, Signature::Uniform(last))), Signature::Uniform(next)) if *last == next => *total += size,
                (_, signature) => fields.push((size, signature)),
            }
        }
        if fields.len() < 2 {
            return fields.pop().map_or(Signature::Uniform(Predefined::Byte), |(_, signature)| signature);
        }
        let total =
            |measure: fn(&Signature, usize) -> usize| fields.iter().map(|(size, field)| measure(field, *size)).sum();
        let (size, elements) = (total(|_, size| size), total(Signature::elements));
        Signature::Mixed(Arc::new(Period { size, elements, external_size: total(Signature::external_size), fields }))
    }

    /// A period's size, its number of basic elements, and its size in external32. The size is not zero.
    pub fn period(&self) -> (usize, usize, usize) {
        match self {
            Signature::Uniform(named) => {
                let elements = if matches!(named.kind(), Kind::Pair(..)) { 2 } else { 1 };
                (named.size().max(1), elements, named.external_size())
            }
            Signature::Mixed(period) => (period.size, period.elements, period.external_size),
        }
    }

    /// The basic elements in the whole periods among `bytes` packed bytes.
    pub fn elements(&self, bytes: usize) -> usize {
        let (size, elements, _) = self.period();
        bytes / size * elements
    }

    /// The size in external32 of the whole periods among `bytes` packed bytes.
    pub fn external_size(&self, bytes: usize) -> usize {
        let (size, _, external_size) = self.period();
        bytes / size * external_size
    }

    /// The longest prefix of whole basic elements whose `measure` is at most `limit`.
    pub fn prefix(&self, limit: usize, measure: fn(&Prefix) -> usize) -> Option<Prefix> {
        let (mut taken, mut signature) = (Prefix::default(), self);
        loop {
            let period = signature.whole(signature.period().0);
            taken = taken.plus((limit - measure(&taken)) / measure(&period).max(1), period)?;
            let mut fits = |next: Prefix| match taken.plus(1, next) {
                Some(longer) if measure(&longer) <= limit => {
                    taken = longer;
                    true
                }
                _ => false,
            };
            match signature {
                Signature::Mixed(period) => {
                    signature = &period.fields.iter().find(|(size, field)| !fits(field.whole(*size)))?.1;
                }
                Signature::Uniform(named) => {
                    if let Kind::Pair(value, _) = named.kind() {
                        fits(Signature::Uniform(value).whole(value.size()));
                    }
                    return Some(taken);
                }
            }
        }
    }

    fn whole(&self, bytes: usize) -> Prefix {
        Prefix { bytes, elements: self.elements(bytes) }
    }

    /// The predefined types in `bytes` packed bytes, which are whole periods, each with the bytes that it fills.
    pub fn stretches(&self, bytes: usize) -> impl Iterator<Item = (Predefined, usize)> + '_ {
        // For each level: the period, the next field, and the bytes left.
        let mut levels: Vec<(&Period, usize, usize)> = Vec::new();
        let mut first = Some((bytes, self));
        std::iter::from_fn(move || {
            loop {
                let (bytes, signature) = match first.take() {
                    Some(first) => first,
                    None => {
                        let (period, next, left) = levels.last_mut()?;
                        if *left == 0 {
                            levels.pop();
                            continue;
                        }
                        let (bytes, signature) = &period.fields[*next];
                        (*next, *left) = ((*next + 1) % period.fields.len(), *left - bytes);
                        (*bytes, signature)
                    }
                };
                match signature {
                    Signature::Uniform(named) => return Some((*named, bytes)),
                    Signature::Mixed(period) => levels.push((period, 0, bytes)),
                }
            }
        })
    }
}

/// Some leading basic elements of a signature, measured in two ways.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prefix {
    pub bytes: usize,
    pub elements: usize,
}

impl Prefix {
    /// The elements never exceed the bytes, so they cannot overflow first.
    fn plus(self, times: usize, other: Prefix) -> Option<Prefix> {
        Some(Prefix {
            bytes: self.bytes.checked_add(other.bytes.checked_mul(times)?)?,
            elements: self.elements + other.elements * times,
        })
    }
}

impl Drop for Period {
    fn drop(&mut self) {
        super::dismantle(self, |period, orphans| {
            orphans.extend(period.fields.drain(..).filter_map(|(_, field)| match field {
                Signature::Uniform(_) => None,
                Signature::Mixed(period) => Some(period),
            }))
        });
    }
}
