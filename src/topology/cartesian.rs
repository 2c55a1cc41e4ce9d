//! Grids and tori. Ranks are numbered in row-major order: the last coordinate varies fastest.

use crate::base::error::Result;
use crate::error;

#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub extent: usize,
    pub periodic: bool,
    /// The difference in rank between neighbours along this dimension.
    stride: usize,
}

impl Dimension {
    fn coordinate(self, rank: usize) -> usize {
        rank / self.stride % self.extent
    }

    /// Where `coordinate` lies on the grid, if it does.
    fn wrap(self, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.extent as i64);
        (self.periodic || wrapped == coordinate).then_some(wrapped as usize)
    }

    /// The rank that is `steps` further along than `rank`.
    fn step(self, rank: usize, steps: i64) -> Option<usize> {
        let from = self.coordinate(rank);
        self.wrap(from as i64 + steps).map(|to| rank - from * self.stride + to * self.stride)
    }
}

#[derive(Debug)]
pub struct Cartesian {
    dimensions: Vec<Dimension>,
}

impl Cartesian {
    /// A grid of at most `available` ranks. `periods` is as long as `dims`.
    pub fn new(dims: &[i32], periods: impl Iterator<Item = bool>, available: usize) -> Result<Cartesian> {
        let mut size = 1usize;
        for (i, &extent) in dims.iter().enumerate() {
            if extent < 1 {
                return Err(error!(Dims, "dims[{i}] is {extent}, but must be positive"));
            }
            size = size.saturating_mul(extent as usize);
        }
        if size > available {
            return Err(error!(Arg, "dims makes a grid of {size} processes, but the communicator has {available}"));
        }
        Ok(Cartesian::of(dims.iter().map(|&extent| extent as usize).zip(periods)))
    }

    fn of(axes: impl Iterator<Item = (usize, bool)>) -> Cartesian {
        let mut dimensions: Vec<_> = axes.map(|(extent, periodic)| Dimension { extent, periodic, stride: 1 }).collect();
        for i in (1..dimensions.len()).rev() {
            dimensions[i - 1].stride = dimensions[i].stride * dimensions[i].extent;
        }
        Cartesian { dimensions }
    }

    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    pub fn size(&self) -> usize {
        self.dimensions.first().map_or(1, |first| first.extent * first.stride)
    }

    pub fn coordinates(&self, rank: usize) -> impl ExactSizeIterator<Item = usize> {
        self.dimensions.iter().map(move |dimension| dimension.coordinate(rank))
    }

    /// `coords` has one entry for each dimension.
    pub fn rank(&self, coords: &[i32]) -> Result<usize> {
        let offset = |(i, (dimension, &given)): (usize, (&Dimension, &i32))| match dimension.wrap(given.into()) {
            Some(coordinate) => Ok(coordinate * dimension.stride),
            None => Err(error!(Arg, "coords[{i}] is {given}, but that dimension has 0 to {}", dimension.extent - 1)),
        };
        self.dimensions.iter().zip(coords).enumerate().map(offset).sum()
    }

    /// The source and the destination of `rank` when everyone sends `disp` steps along `direction`.
    pub fn shift(&self, rank: usize, direction: i32, disp: i32) -> Result<[Option<usize>; 2]> {
        let Some(dimension) = usize::try_from(direction).ok().and_then(|i| self.dimensions.get(i)) else {
            return Err(error!(Arg, "direction is {direction}, but the grid has {} dimensions", self.dimensions.len()));
        };
        Ok([dimension.step(rank, -i64::from(disp)), dimension.step(rank, disp.into())])
    }

    pub(super) fn neighbours(&self, rank: usize) -> impl Iterator<Item = Option<usize>> {
        self.dimensions.iter().flat_map(move |dimension| [dimension.step(rank, -1), dimension.step(rank, 1)])
    }

    /// The grid of the dimensions that `remain`, through `rank`, and the rank here of its first process.
    pub fn slice(&self, rank: usize, remain: &[bool]) -> (Cartesian, usize) {
        let kept = || self.dimensions.iter().zip(remain).filter_map(|(dimension, &keep)| keep.then_some(dimension));
        let offset: usize = kept().map(|dimension| dimension.coordinate(rank) * dimension.stride).sum();
        (Cartesian::of(kept().map(|dimension| (dimension.extent, dimension.periodic))), rank - offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid() -> Cartesian {
        Cartesian::new(&[2, 3, 4], [false, true, false].into_iter(), 24).unwrap()
    }

    #[test]
    fn coordinates_and_ranks_are_inverses() {
        for rank in 0..24 {
            let coords: Vec<i32> = grid().coordinates(rank).map(|at| at as i32).collect();
            assert_eq!(coords, [rank / 12, rank / 4 % 3, rank % 4].map(|at| at as i32));
            assert_eq!(grid().rank(&coords).unwrap(), rank);
        }
    }

    #[test]
    fn only_periodic_dimensions_wrap() {
        assert_eq!(grid().rank(&[1, -1, 0]).unwrap(), 20);
        assert!(grid().rank(&[2, 0, 0]).is_err());
        assert_eq!(grid().shift(0, 1, i32::MIN).unwrap(), [Some(8), Some(4)]);
        assert_eq!(grid().neighbours(3).collect::<Vec<_>>(), [None, Some(15), Some(11), Some(7), Some(2), None]);
    }

    #[test]
    fn a_slice_passes_through_the_rank() {
        let (slice, origin) = grid().slice(17, &[true, false, true]);
        assert_eq!((slice.size(), origin), (8, 4));
        assert_eq!(grid().slice(17, &[false; 3]).1, 17);
    }
}
