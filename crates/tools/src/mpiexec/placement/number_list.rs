//! Lists of numbers and ranges, such as `0-3,8`.

use crate::Result;

/// The numbers in the order written.
pub fn parse(text: &str, separator: char) -> Result<Vec<usize>> {
    let mut numbers = Vec::new();
    for item in text.split(separator) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        // No machine has more CPUs than 16 bits count, and the bound keeps a mistyped range small.
        match [first, last].map(|number| number.trim().parse::<u16>()) {
            [Ok(first), Ok(last)] if first <= last => numbers.extend(usize::from(first)..=usize::from(last)),
            _ => return Err(format!("{item:?} must be a number or a rising range, such as 4 or 4-7").into()),
        }
    }
    Ok(numbers)
}

pub fn format(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|&one, &next| one + 1 == next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
