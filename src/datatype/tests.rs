//! Compares random nested datatypes with a naive type map, and checks that extreme ones stay small.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::error::Class;

/// A datatype beside its type map, written out as the standard defines it.
#[derive(Clone, Debug)]
struct Model {
    datatype: Arc<Datatype>,
    map: Vec<(Predefined, isize)>,
    /// The padding that structs have added, as an entry without data.
    padded_to: Option<isize>,
}

impl Model {
    fn named(named: Predefined) -> Model {
        Model { datatype: named.datatype().clone(), map: vec![(named, 0)], padded_to: None }
    }

    fn places(&self, marker: Predefined) -> impl Iterator<Item = isize> {
        self.map.iter().filter(move |entry| entry.0 == marker).map(|entry| entry.1)
    }

    fn lb(&self) -> isize {
        self.places(Predefined::Lb).min().or(self.map.iter().map(|entry| entry.1).min()).unwrap_or(0)
    }

    fn ub(&self) -> isize {
        let ends = self.map.iter().map(|(named, at)| at + named.size() as isize).chain(self.padded_to);
        self.places(Predefined::Ub).max().or(ends.max()).unwrap_or(0)
    }

    fn extent(&self) -> isize {
        self.ub() - self.lb()
    }

    /// Made of `(old type, length, displacement in bytes)` blocks.
    fn new(
        constructor: Constructor,
        olds: &[&Model],
        blocks: impl IntoIterator<Item = (usize, usize, isize)>,
    ) -> Model {
        let datatype =
            Datatype::new(constructor, olds.iter().map(|old| old.datatype.clone()).collect(), false).unwrap();
        let mut model = Model { datatype, map: Vec::new(), padded_to: None };
        for (old, length, at) in blocks {
            let (old, extent) = (olds[old], olds[old].extent());
            for at in (0..length as isize).map(|i| at + i * extent) {
                model.map.extend(old.map.iter().map(|&(named, offset)| (named, offset + at)));
                model.padded_to = model.padded_to.max(old.padded_to.map(|end| end + at));
            }
        }
        model
    }

    fn bounded(mut self, lb: isize, extent: isize) -> Model {
        self.map.retain(|entry| entry.0.size() > 0);
        self.map.extend([(Predefined::Lb, lb), (Predefined::Ub, lb + extent)]);
        self
    }

    fn bytes(&self, amount: isize, unit: Unit) -> isize {
        amount * if unit == Unit::Bytes { 1 } else { self.extent() }
    }

    /// The elements of an array of `sizes` for which `owns(dimension, index)` holds in every dimension.
    fn part_of_array(
        &self,
        made: Constructor,
        sizes: &[usize],
        order: Order,
        owns: impl Fn(usize, usize) -> bool,
    ) -> Model {
        let total = sizes.iter().product();
        let mut fastest_first: Vec<usize> = (0..sizes.len()).collect();
        if order == Order::C {
            fastest_first.reverse();
        }
        let owned = (0..total).filter(|&element| {
            let mut rest = element;
            fastest_first.iter().all(|&d| {
                let index = rest % sizes[d];
                rest /= sizes[d];
                owns(d, index)
            })
        });
        Model::new(made, &[self], owned.map(|element| (0, 1, self.bytes(element as isize, Unit::Extents))))
            .bounded(0, self.bytes(total as isize, Unit::Extents))
    }

    /// The displacement of each packed byte of an array.
    fn addresses(&self, count: usize) -> Vec<isize> {
        let one: Vec<isize> = self.map.iter().flat_map(|&(named, at)| at..at + named.size() as isize).collect();
        let extent = self.extent();
        (0..count as isize).flat_map(|i| one.iter().map(move |at| at + i * extent)).collect()
    }
}

fn wrap(old: BoxedStrategy<Model>) -> impl Strategy<Value = Model> {
    let unit = || select(&[Unit::Extents, Unit::Bytes][..]);
    let order = || select(&[Order::C, Order::Fortran][..]);
    let distribution = select(&[Distribution::Block, Distribution::Cyclic, Distribution::None][..]);
    prop_oneof![
        (old.clone(), 0..20usize).prop_map(|(old, count)| Model::new(
            Constructor::Contiguous { count },
            &[&old],
            [(0, count, 0)]
        )),
        (old.clone(), 0..12usize, 0..4usize, -9..17isize, unit()).prop_map(
            |(old, count, blocklength, stride, unit)| {
                let blocks = (0..count).map(|i| (0, blocklength, old.bytes(i as isize * stride, unit)));
                Model::new(Constructor::Vector { count, blocklength, stride, unit }, &[&old], blocks)
            }
        ),
        (old.clone(), vec((0..3usize, -6..12isize), 0..13), unit()).prop_map(|(old, blocks, unit)| {
            let (blocklengths, displacements) = blocks.iter().copied().unzip();
            let blocks = blocks.iter().map(|&(length, at)| (0, length, old.bytes(at, unit)));
            Model::new(Constructor::Indexed { blocklengths, displacements, unit }, &[&old], blocks)
        }),
        (old.clone(), 0..3usize, vec(-20..40isize, 0..16), unit()).prop_map(
            |(old, blocklength, displacements, unit)| {
                let blocks: Vec<_> = displacements.iter().map(|&at| (0, blocklength, old.bytes(at, unit))).collect();
                Model::new(Constructor::IndexedBlock { blocklength, displacements, unit }, &[&old], blocks)
            }
        ),
        vec((old.clone(), 0..3usize, (-4..12isize).prop_map(|at| 4 * at)), 0..5).prop_map(|fields| {
            let (blocklengths, displacements) = fields.iter().map(|field| (field.1, field.2)).unzip();
            let olds: Vec<_> = fields.iter().map(|field| &field.0).collect();
            let blocks = fields.iter().enumerate().map(|(i, field)| (i, field.1, field.2));
            let mut model = Model::new(Constructor::Struct { blocklengths, displacements }, &olds, blocks);
            let alignment = model.map.iter().map(|entry| entry.0.alignment()).max().unwrap_or(1) as isize;
            if !model.map.is_empty() && model.places(Predefined::Ub).next().is_none() {
                model.padded_to = Some(model.ub() + (-model.extent()).rem_euclid(alignment));
            }
            model
        }),
        (old.clone(), -8..8isize, -16..64isize).prop_map(|(old, lb, extent)| {
            Model::new(Constructor::Resized { lb, extent }, &[&old], [(0, 1, 0)]).bounded(lb, extent)
        }),
        (old.clone(), vec((0..2usize, 1..4usize, 0..2usize), 1..4), order()).prop_map(|(old, parts, order)| {
            let section = |&(start, subsize, after)| Section { size: start + subsize + after, subsize, start };
            let dimensions: Vec<Section> = parts.iter().map(section).collect();
            let sizes: Vec<usize> = dimensions.iter().map(|section| section.size).collect();
            let owns = |d: usize, index| (parts[d].0..parts[d].0 + parts[d].1).contains(&index);
            old.part_of_array(Constructor::Subarray { dimensions, order }, &sizes, order, owns)
        }),
        (old, vec((1..9usize, distribution, 0..3usize, 1..4usize, 0..3usize), 1..3), order())
            .prop_map(|(old, parts, order)| darray(&old, &parts, order)),
    ]
}

fn darray(old: &Model, parts: &[(usize, Distribution, usize, usize, usize)], order: Order) -> Model {
    let (mut size, mut rank, mut dimensions, mut owners) = (1, 0, Vec::new(), Vec::new());
    for &(gsize, distribution, extra, psize, place) in parts {
        let (psize, default) = match distribution {
            Distribution::Block => (psize, gsize.div_ceil(psize)),
            Distribution::Cyclic => (psize, 1),
            Distribution::None => (1, gsize),
        };
        (size, rank) = (size * psize, rank * psize + place % psize);
        dimensions.push(Spread { gsize, distribution, darg: (extra > 0).then_some((default + extra) as i32), psize });
        owners.push((default + extra, psize, place % psize));
    }
    let sizes: Vec<usize> = parts.iter().map(|part| part.0).collect();
    let owns = |d: usize, index: usize| index / owners[d].0 % owners[d].1 == owners[d].2;
    old.part_of_array(Constructor::Darray { size, rank, dimensions, order }, &sizes, order, owns)
}

fn models() -> impl Strategy<Value = Model> {
    use Predefined::*;
    let named =
        select(&[Char, Short, Int, Int, Long, Double, Double, Complex32, Lb, Ub][..]).prop_map(Model::named).boxed();
    let deeper = |old| wrap(old).prop_filter("small enough to write out", |model| model.map.len() < 400).boxed();
    let one = deeper(named.clone());
    let two = deeper(prop_oneof![named, one.clone()].boxed());
    prop_oneof![1 => one.clone(), 2 => two.clone(), 3 => deeper(prop_oneof![one, two].boxed())]
}

/// Zeroed memory that covers `addresses`, the elements in it, and the position of their origin.
fn memory_for(model: &Model, count: usize, addresses: &[isize]) -> (Buffer, Buffer, isize) {
    let origin = 8 - addresses.iter().min().unwrap_or(&0);
    let memory = Buffer::from_vec(vec![0; (origin + addresses.iter().max().unwrap_or(&0) + 9) as usize]);
    let elements = memory.select(origin, model.datatype.layout_of(count).unwrap()).unwrap();
    (memory, elements, origin)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn bounds_and_elements_follow_the_type_map(model in models()) {
        let (datatype, addresses) = (&model.datatype, model.addresses(1));
        prop_assert_eq!(datatype.size(), addresses.len());
        prop_assert_eq!((datatype.lb(), datatype.extent()), (model.lb(), model.extent()));
        let (low, high) = (addresses.iter().min().map_or(0, |&at| at), addresses.iter().max().map_or(0, |at| at + 1));
        prop_assert_eq!((datatype.true_lb(), datatype.true_extent()), (low, high - low));

        let data: Vec<Predefined> = model.map.iter().map(|entry| entry.0).filter(|named| named.size() > 0).collect();
        prop_assert_eq!(datatype.external_size(), data.iter().map(|named| named.external_size()).sum::<usize>());
        if let Some(&first) = data.first() {
            prop_assert_eq!(datatype.basic(), data.iter().all(|&named| named == first).then_some(first));
        }
        let mut bytes = 0;
        for (elements, named) in data.iter().chain(&data).enumerate() {
            prop_assert_eq!(datatype.elements_in(bytes), Some(elements));
            prop_assert_eq!(datatype.bytes_of_elements(elements), Some(bytes));
            prop_assert_eq!(datatype.elements_in(bytes + 1).is_some(), named.size() == 1);
            bytes += named.size();
        }
    }

    #[test]
    fn any_range_packs_and_unpacks_as_the_type_map_says(
        model in models(), count in 1..4usize, cuts in vec(any::<usize>(), 0..5),
    ) {
        let addresses = model.addresses(count);
        let (memory, elements, origin) = memory_for(&model, count, &addresses);
        let mut expected: Vec<u8> = (0..memory.len()).map(|i| (i % 251) as u8).collect();
        memory.write(0, &expected);
        let mut cuts: Vec<usize> = cuts.iter().map(|cut| cut % (addresses.len() + 1)).collect();
        cuts.extend([0, addresses.len()]);
        cuts.sort();
        for cut in cuts.windows(2) {
            let (part, places) = (elements.slice(cut[0], cut[1] - cut[0]), &addresses[cut[0]..cut[1]]);
            let index = |at: &isize| (origin + at) as usize;
            prop_assert_eq!(part.to_vec(), places.iter().map(|at| expected[index(at)]).collect::<Vec<_>>());

            let runs: Vec<_> = model.datatype.layout_of(count).unwrap().runs(cut[0]..cut[1]).collect();
            let merged = places.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len()));
            prop_assert_eq!(runs, merged.collect::<Vec<_>>());

            // The value depends on the address alone, so entries that overlap agree.
            let fresh: Vec<u8> = places.iter().map(|at| !expected[index(at)]).collect();
            part.write(0, &fresh);
            places.iter().zip(fresh).for_each(|(at, byte)| expected[index(at)] = byte);
            prop_assert_eq!(&memory.to_vec(), &expected);
        }
    }

    #[test]
    fn clips_and_courses_follow_the_type_map(model in models(), ends: [usize; 2], offset in -50..400isize) {
        let (layout, addresses) = (model.datatype.layout_of(2).unwrap(), model.addresses(2));
        let [a, b] = ends.map(|end| end % (addresses.len() + 1));
        let (range, forwards) = (a.min(b)..a.max(b), addresses.is_sorted_by(|a, b| a < b));
        prop_assert!(layout.clip(range.clone()).runs(0..range.len()).eq(layout.runs(range)));
        prop_assert_eq!(layout.course() == Course::Forwards, forwards);
        if forwards {
            prop_assert_eq!(layout.position_of(offset), addresses.partition_point(|&at| at < offset));
        }
    }

    #[test]
    fn layouts_survive_encoding_and_damage_is_harmless(model in models(), place: usize, damage: u8) {
        let (layout, mut bytes) = (model.datatype.layout_of(2).unwrap(), Vec::new());
        layout.encode(&mut bytes);
        let all = |layout: &Layout| layout.runs(0..layout.size().min(1 << 12)).collect::<Vec<_>>();
        let copy = Layout::decode(&mut &bytes[..]).unwrap();
        prop_assert_eq!((copy.size(), copy.span(), all(&copy)), (layout.size(), layout.span(), all(&layout)));

        let place = place % bytes.len();
        prop_assert!(Layout::decode(&mut &bytes[..place]).is_err());
        bytes[place] = damage;
        if let Ok(damaged) = Layout::decode(&mut &bytes[..]) {
            let span = damaged.span();
            prop_assert!(all(&damaged).iter().all(|&(at, len)| span.start <= at && at + len as isize <= span.end));
        }
    }

    #[test]
    fn external32_is_big_endian_and_round_trips(model in models()) {
        let data = model.map.iter().map(|entry| entry.0).filter(|named| named.size() > 0);
        let (mut native, mut expected) = (Vec::new(), Vec::new());
        for (i, named) in data.clone().chain(data).enumerate() {
            let (value, parts) = (i as i128 - 99, if named == Predefined::Complex32 { 2 } else { 1 });
            native.extend(value.to_le_bytes()[..named.size() / parts].repeat(parts));
            expected.extend(value.to_be_bytes()[16 - named.external_size() / parts..].repeat(parts));
        }
        let (external, back) = (Buffer::scratch(expected.len()).unwrap(), Buffer::scratch(native.len()).unwrap());
        model.datatype.export(&Buffer::from_vec(native.clone()), &external);
        prop_assert_eq!(external.to_vec(), expected);
        prop_assert_eq!(model.datatype.import(&external, &back), native.len());
        prop_assert_eq!(back.to_vec(), native);
    }
}

fn make(constructor: Constructor, olds: &[&Arc<Datatype>]) -> Result<Arc<Datatype>> {
    Datatype::new(constructor, olds.iter().copied().cloned().collect(), false)
}

fn two_fields(first: &Arc<Datatype>, second: &Arc<Datatype>, at: isize) -> Arc<Datatype> {
    make(Constructor::Struct { blocklengths: vec![1, 1], displacements: vec![0, at] }, &[first, second]).unwrap()
}

fn encoded_size(datatype: &Datatype) -> usize {
    let mut bytes = Vec::new();
    datatype.layout().encode(&mut bytes);
    bytes.len()
}

#[test]
fn every_block_size_is_copied_exactly() {
    for blocklength in 1..140 {
        let vector =
            Constructor::Vector { count: 37, blocklength, stride: blocklength as isize + 3, unit: Unit::Bytes };
        let layout = make(vector, &[Predefined::Byte.datatype()]).unwrap().layout().clone();
        let memory = Buffer::from_vec(vec![0; layout.span().len()]);
        let packed: Vec<u8> = (0..layout.size()).map(|i| (i % 255 + 1) as u8).collect();
        let elements = memory.select(0, layout).unwrap();
        elements.write(0, &packed);
        assert_eq!(memory.to_vec(), packed.chunks(blocklength).collect::<Vec<_>>().join(&[0; 3][..]));
        assert_eq!(elements.to_vec(), packed);
    }
}

#[test]
fn deep_nesting_needs_no_stack() {
    const DEPTH: usize = 30_000;
    let leaves = [Predefined::Char.datatype(), Predefined::Byte.datatype()];
    let deep = (1..DEPTH).fold(leaves[0].clone(), |inner, i| two_fields(&inner, leaves[i % 2], 2 * i as isize));
    assert!(deep.layout().runs(0..DEPTH).eq((0..DEPTH as isize).map(|i| (2 * i, 1))));
    assert_eq!(deep.elements_in(1), Some(1));
    assert_eq!(deep.geometry_with(|item| Ok(item.external_size())).unwrap().1, deep.extent());
    assert!(encoded_size(&deep) < 32 * DEPTH);
}

#[test]
fn plans_follow_the_description_not_the_count() {
    let mut doubled = two_fields(Predefined::Char.datatype(), Predefined::Short.datatype(), 2);
    for _ in 0..50 {
        let tagged = two_fields(&doubled, Predefined::Byte.datatype(), doubled.extent() + 1);
        doubled = two_fields(&doubled, &tagged, doubled.extent());
    }
    assert!(encoded_size(&doubled) < 8192);
    assert_eq!(doubled.elements_in(doubled.size()), Some((3 << 50) - 1));
    assert_eq!(doubled.layout().runs(doubled.size() - 1..doubled.size()).next(), Some((doubled.true_extent() - 1, 1)));

    let even = Constructor::IndexedBlock {
        blocklength: 2,
        displacements: (0..999).map(|i| 5 * i).collect(),
        unit: Unit::Extents,
    };
    assert!(encoded_size(&make(even, &[Predefined::Int.datatype()]).unwrap()) < 100);
}

#[test]
fn bad_arguments_are_named() {
    let int = Predefined::Int.datatype();
    let failure = |constructor| make(constructor, &[int]).map(drop).unwrap_err();
    assert_eq!(failure(Constructor::Contiguous { count: 1 << 62 }).class(), Class::Arg);
    assert_eq!(failure(Constructor::Resized { lb: 1, extent: isize::MAX }).class(), Class::Arg);
    let dimensions = vec![Section { size: 4, subsize: 3, start: 2 }];
    let message = "array_of_starts[0] is 2, but must be from 0 to 1";
    assert_eq!(failure(Constructor::Subarray { dimensions, order: Order::C }).message(), message);

    let uncommitted = make(Constructor::Contiguous { count: 2 }, &[int]).unwrap();
    assert_eq!(Buffer::scratch_for(1, &uncommitted).unwrap_err().class(), Class::Type);
    assert_eq!(Buffer::scratch_for(usize::MAX / 3, int).unwrap_err().class(), Class::Count);
}

#[test]
fn pairs_are_c_structs() {
    let geometry = |named: Predefined| (named.size(), named.datatype().true_extent(), named.datatype().extent());
    assert_eq!(geometry(Predefined::ShortInt), (6, 8, 8));
    assert_eq!(geometry(Predefined::DoubleInt), (12, 12, 16));
    assert_eq!(geometry(Predefined::LongDoubleInt), (20, 20, 32));
    assert_eq!(
        [8, 10, 12, 20].map(|bytes| Predefined::DoubleInt.datatype().elements_in(bytes)),
        [Some(1), None, Some(2), Some(3)]
    );
}

/// A debug build would abort if this used a copy that forbids overlaps.
#[test]
fn a_scattered_view_may_be_copied_onto_its_own_memory() {
    let memory = Buffer::from_vec(Vec::from_iter(0..12));
    let pairs = memory.select(1, Layout::run(2).repeat(3, 4).unwrap()).unwrap();
    memory.copy_from(&pairs);
    assert_eq!(memory.to_vec()[2..6], [5, 6, 9, 10]);
}
