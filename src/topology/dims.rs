//! `MPI_Dims_create`: the factors of a number that are as close to each other as possible.
//!
//! "As close as possible" means the least difference between the largest and the smallest factor. Among equals, the
//! one whose smallest factor is largest wins, then the one whose second smallest is, and so on.

use crate::base::error::Result;
use crate::error;

/// Replaces the zeros of `dims` with balanced, non-increasing extents, so that all multiply to `nnodes`.
pub fn fill_dims(nnodes: i32, dims: &mut [i32]) -> Result<()> {
    if nnodes < 1 {
        return Err(error!(Arg, "nnodes is {nnodes}, but must be positive"));
    }
    let mut rest = nnodes;
    for (i, &extent) in dims.iter().enumerate().filter(|&(_, &extent)| extent != 0) {
        if extent < 0 || rest % extent != 0 {
            return Err(error!(Dims, "dims[{i}] is {extent}, but must be 0 or divide {rest}, the nodes that are left"));
        }
        rest /= extent;
    }
    let free = dims.iter().filter(|&&extent| extent == 0).count();
    if free == 0 && rest != 1 {
        return Err(error!(Dims, "dims is all set and multiplies to {}, but nnodes is {nnodes}", nnodes / rest));
    }
    let mut factors = balanced_factors(rest as u32, free).into_iter();
    for extent in dims.iter_mut().filter(|extent| **extent == 0) {
        *extent = factors.next().unwrap_or(1) as i32;
    }
    Ok(())
}

/// The best `count` factors of `product`, less those that are 1.
fn balanced_factors(product: u32, count: usize) -> Vec<u32> {
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<u32> = small.flat_map(|divisor| [divisor, product / divisor]).filter(|&d| d > 1).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { divisors: &divisors, chosen: Vec::new(), best: Vec::new(), best_spread: u32::MAX };
    search.extend(product, count.min(u32::BITS as usize) as u32);
    search.best
}

/// A depth-first walk over the non-increasing factorizations, smallest leading factors first.
struct Search<'a> {
    divisors: &'a [u32],
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search<'_> {
    /// Tries the ways to spread `rest` over `slots` further factors.
    fn extend(&mut self, rest: u32, slots: u32) {
        let (largest, last) = (self.chosen.first().copied(), self.chosen.last().copied());
        if rest == 1 {
            let spread = largest.unwrap_or(1) - if slots == 0 { last.unwrap_or(1) } else { 1 };
            let rising = |factors: &[u32]| (factors.len(), factors.iter().rev().copied().collect::<Vec<_>>());
            if spread < self.best_spread || spread == self.best_spread && rising(&self.chosen) > rising(&self.best) {
                (self.best, self.best_spread) = (self.chosen.clone(), spread);
            }
            return;
        }
        for &factor in self.divisors.iter().take_while(|&&factor| factor <= last.unwrap_or(rest)) {
            if !rest.is_multiple_of(factor) || factor.saturating_pow(slots) < rest {
                continue;
            }
            // To do as well, every factor must reach `floor`. Larger factors here only make that harder.
            let floor = largest.unwrap_or(factor).saturating_sub(self.best_spread);
            if floor.saturating_pow(slots - 1) > rest / factor {
                break;
            }
            self.chosen.push(factor);
            self.extend(rest / factor, slots - 1);
            self.chosen.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::Class;

    fn filled<const N: usize>(nnodes: i32, mut dims: [i32; N]) -> Result<[i32; N]> {
        fill_dims(nnodes, &mut dims).map(|()| dims)
    }

    #[test]
    fn three_factors_are_the_best_of_all() {
        for n in 1..400 {
            let all = (1..=n).flat_map(|a| (1..=a).filter(move |b| n % (a * b) == 0).map(move |b| [a, b, n / (a * b)]));
            let best = all.filter(|[_, b, c]| c <= b).min_by_key(|&[a, b, c]| (a - c, -c, -b));
            assert_eq!(filled(n, [0; 3]).ok(), best);
        }
    }

    #[test]
    fn ties_favour_the_small_factors() {
        assert_eq!(filled(5040, [0; 3]).unwrap(), [21, 16, 15]);
        assert_eq!(filled(98784, [0; 5]).unwrap(), [14, 14, 9, 8, 7]);
    }

    #[test]
    fn set_extents_stay() {
        assert_eq!(filled(6, [0, 3, 0]).unwrap(), [2, 3, 1]);
        assert_eq!(filled(1, []).unwrap(), [0; 0]);
        for dims in [[0, 3], [-7, 0], [1, 1]] {
            assert_eq!(filled(7, dims).unwrap_err().class(), Class::Dims);
        }
    }

    #[test]
    fn the_hardest_numbers_are_quick() {
        assert_eq!(filled(i32::MAX, [0; 2]).unwrap(), [i32::MAX, 1]);
        assert_eq!(filled(1 << 30, [0; 40]).unwrap()[29..31], [2, 1]);
        for nnodes in [2_095_133_040, 735_134_400, 1009 * 1_441_440] {
            for count in 1..20 {
                let mut dims = vec![0; count];
                fill_dims(nnodes, &mut dims).unwrap();
                assert!(dims.iter().product::<i32>() == nnodes && dims.iter().rev().is_sorted());
            }
        }
    }
}
