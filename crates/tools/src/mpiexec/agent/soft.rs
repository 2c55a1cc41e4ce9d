//! The info key `soft`: the numbers of processes that a program can do with.

use crate::Result;

/// The largest number up to `most` in a list of `A`, `A:B` and `A:B:STEP`. Negative ones do not count.
pub fn largest(list: &str, most: usize) -> Result<Option<usize>> {
    let of_entry = |entry: &str| {
        let numbers: Option<Vec<i32>> = entry.split(':').map(|number| number.trim().parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[only]) => Ok(largest_in(only.into(), only.into(), 1, most as i64)),
            Some(&[first, last]) => Ok(largest_in(first.into(), last.into(), 1, most as i64)),
            Some(&[first, last, step]) if step != 0 => {
                Ok(largest_in(first.into(), last.into(), step.into(), most as i64))
            }
            _ => Err(format!("{entry:?} must be a number, FIRST:LAST, or FIRST:LAST:STEP with a step other than 0")),
        }
    };
    list.split(',').try_fold(None, |best: Option<usize>, entry| Ok(best.max(of_entry(entry)?)))
}

fn largest_in(first: i64, last: i64, step: i64, most: i64) -> Option<usize> {
    let (lowest, highest) = if step > 0 { (first, last) } else { (last, first) };
    let limit = highest.min(most);
    let found = limit - (limit - first).rem_euclid(step.abs());
    found.try_into().ok().filter(|_| found >= lowest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_number_that_fits_is_found() {
        for (first, last, step) in (-3..9).flat_map(|a| (-3..9).flat_map(move |b| [-3, -1, 1, 2, 5].map(|c| (a, b, c))))
        {
            let all = (0..20).map(|index| first + index * step).take_while(|number| (last - number) * step >= 0);
            let wanted = all.filter(|number| (0..=5).contains(number)).max().map(|number| number as usize);
            assert_eq!(largest(&format!("{first}:{last}:{step}"), 5).unwrap(), wanted, "{first}:{last}:{step}");
        }
        assert_eq!(largest(" 2:10:2 , 7, 1 : 3", 7).unwrap(), Some(7));
        assert!(["", "a", "1:2:0", "1:2:3:4", "1,"].iter().all(|list| largest(list, 5).is_err()));
    }
}
