//! Checks the operators' values, and that their bits do not depend on vectors, position or layout.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::base::error::Class;
use crate::datatype::{Constructor, Unit};

fn reduce<const N: usize>(op: Builtin, element: Predefined, a: [u8; N], b: [u8; N]) -> [u8; N] {
    let inout = Buffer::from_vec(b.to_vec());
    op.on(element).unwrap().apply(&Buffer::from_vec(a.to_vec()), &inout).unwrap();
    inout.to_vec().try_into().unwrap()
}

/// Bytes that often make zeros of either sign, NaNs and equal values.
fn awkward_bytes(random: &mut TestRng, len: usize) -> Vec<u8> {
    let mut pair =
        || [[0, 0], [0, 0], [0, 0], [0, 0x80], [0xff, 0xff], [0xff, 0x7f], random.random()][random.random_range(0..7)];
    (0..len.div_ceil(2)).flat_map(|_| pair()).take(len).collect()
}

#[test]
fn bits_depend_on_neither_vectors_nor_position() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let widths = [
        Vectors::Baseline,
        Vectors::widest(),
        #[cfg(target_arch = "x86_64")]
        Vectors::Avx2,
    ];
    for (&op, &element) in Builtin::ALL.iter().flat_map(|op| Predefined::ALL.iter().map(move |element| (op, element))) {
        let Ok(reduction) = op.on(element) else { continue };
        let (unit, len) = (reduction.unit(), 700 / reduction.unit() * reduction.unit());
        let [a, b, expected] = [(); 3].map(|_| Buffer::from_vec(awkward_bytes(&mut random, len + 1)).slice(1, len));
        for at in (0..len).step_by(unit) {
            reduction.combine(&a.slice(at, unit), &b.slice(at, unit), &expected.slice(at, unit)).unwrap();
        }
        for &vectors in &widths {
            let reduction = Reduction { unit, method: Method::Kernel(Kernel::new(op, element, vectors).unwrap()) };
            let (left, right) = (Buffer::from_vec(a.to_vec()), Buffer::from_vec(b.to_vec()));
            reduction.combine(&left, &b, &left).unwrap();
            reduction.combine(&a, &right, &right).unwrap();
            assert_eq!(
                [left.to_vec(), right.to_vec()],
                [expected.to_vec(), expected.to_vec()],
                "{op:?} {element:?} {vectors:?}"
            );
        }
    }
}

#[test]
fn extremes_keep_nans_and_order_zeros() {
    let of = |op, a: f64, b: f64| u64::from_ne_bytes(reduce(op, Predefined::Double, a.to_ne_bytes(), b.to_ne_bytes()));
    for (a, b) in [(0.0, -0.0), (-0.0, 0.0)] {
        assert_eq!((of(Builtin::Max, a, b), of(Builtin::Min, a, b)), (0, (-0.0f64).to_bits()));
    }
    for op in [Builtin::Max, Builtin::Min] {
        assert_eq!([of(op, f64::NAN, 1.0), of(op, 1.0, f64::NAN)], [f64::NAN.to_bits(); 2]);
    }
}

#[test]
fn formats_that_rust_lacks_are_computed() {
    // 1.5 and 2 give 3.5 and 3.
    let half = |op| u16::from_ne_bytes(reduce(op, Predefined::Real2, 0x3e00u16.to_ne_bytes(), 0x4000u16.to_ne_bytes()));
    assert_eq!([Builtin::Sum, Builtin::Prod, Builtin::Min].map(half), [0x4300, 0x4200, 0x3e00]);
    let quad = |top: u128| (top << 96).to_ne_bytes();
    assert_eq!(reduce(Builtin::Sum, Predefined::Real16, quad(0x3fff_8000), quad(0x4000_0000)), quad(0x4000_c000));
}

#[test]
fn operators_refuse_types_outside_their_groups() {
    use {Builtin::*, Predefined::*};
    for (op, element) in
        [(Maxloc, Byte), (Sum, CBool), (Max, DoubleComplex), (Band, Float), (Lor, Double), (Maxloc, Int), (Sum, TwoInt)]
    {
        assert_eq!(op.on(element).err().map(|error| error.class()), Some(Class::Op), "{op:?} {element:?}");
    }
    assert!(Replace.on(Wchar).is_ok() && Replace.op().on(Int.datatype()).is_err());
}

#[test]
fn operands_may_have_any_layout() {
    const COUNT: usize = 700;
    let gapped = Constructor::Vector { count: 2, blocklength: 1, stride: -2, unit: Unit::Extents };
    let gapped = Datatype::new(gapped, vec![Predefined::Int.datatype().clone()], false).unwrap();
    gapped.commit();
    let subtract = |input: *mut u8, inout: *mut u8, count: usize, _: &Arc<Datatype>| {
        for at in (0..count as isize).flat_map(|i| [3 * i, 3 * i - 2]) {
            // SAFETY: these are the places of the datatype's ints.
            unsafe {
                *inout.cast::<i32>().offset(at) = *input.cast::<i32>().offset(at) - *inout.cast::<i32>().offset(at)
            }
        }
        Ok(())
    };
    let user = Op::user(subtract, false);
    let multiples = |of: i32| (0..2 * COUNT as i32).flat_map(|i| (of * i).to_ne_bytes()).collect::<Vec<u8>>();
    for (op, result) in [(&user, 3), (&Op::Builtin(Builtin::Sum), 7)] {
        for (layouts, out) in (0..8).flat_map(|layouts| (0..3).map(move |out| (layouts, out))) {
            let operands = [(1, 5), (2, 2), (4, 0)].map(|(bit, factor)| {
                let typed = Buffer::scratch_for(COUNT, &gapped).unwrap().0;
                let buffer = if layouts & bit == 0 { Buffer::scratch(typed.len()).unwrap() } else { typed };
                buffer.write(0, &multiples(factor));
                buffer
            });
            for (at, len) in [(0, 24), (24, 8 * COUNT - 24)] {
                let parts = operands.each_ref().map(|operand| operand.slice(at, len));
                op.on(&gapped).unwrap().combine(&parts[0], &parts[1], &parts[out]).unwrap();
            }
            let mut factors = [5, 2, 0];
            factors[out] = result;
            assert!(operands.map(|operand| operand.to_vec()) == factors.map(multiples), "{layouts} {out}");
        }
    }
}

#[test]
#[should_panic = "operands are equally long"]
fn a_users_function_is_not_given_a_short_operand() {
    let reduction = Op::user(|_, _, _, _| Ok(()), true).on(Predefined::Int.datatype()).unwrap();
    _ = reduction.apply(&Buffer::from_vec(vec![0; 4]), &Buffer::from_vec(vec![0; 8]));
}
