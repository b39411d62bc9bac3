//! What is left of a range of addresses once others are taken out.

use core::ops::Range;

/// The parts of `whole` that no range in `taken` covers. Those may overlap, or lie outside it.
pub fn gaps(whole: Range<u64>, taken: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> + Clone {
    let (mut next, end) = (whole.start, whole.end);
    core::iter::from_fn(move || {
        while let Some(range) = taken.iter().find(|range| range.contains(&next)) {
            next = range.end;
        }
        let starts = taken.iter().map(|range| range.start);
        let gap = next..starts.filter(|&start| start > next).fold(end, u64::min);
        next = gap.end;
        (!gap.is_empty()).then_some(gap)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_exactly_the_addresses_that_nothing_takes() {
        let all = || (0..6).flat_map(|start| (start..6).map(move |end| start..end));
        for taken in all().flat_map(|a| all().map(move |b| [a.clone(), b, 2..3])) {
            let free = |at: &u64| !taken.iter().any(|range| range.contains(at));
            assert!(
                gaps(1..5, &taken).flatten().eq((1..5).filter(free)),
                "{taken:?}"
            );
        }
    }
}
