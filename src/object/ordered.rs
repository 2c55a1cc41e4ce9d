//! A map that keeps its entries in the order of their insertion. No operation takes more than logarithmic time.
//!
//! A removed entry leaves a gap until half of the places are gaps. A Fenwick tree counts the entries between them.

use std::borrow::Borrow;
use std::hash::Hash;

use crate::base::collections::HashMap;

#[derive(Clone, Debug)]
pub struct OrderedMap<K, V> {
    places: HashMap<K, usize>,
    entries: Vec<Option<(K, V)>>,
    /// Element `i` is the number of entries in the `span(i)` places that end with place `i`.
    counts: Vec<usize>,
}

fn span(place: usize) -> usize {
    1 << place.trailing_ones()
}

impl<K, V> Default for OrderedMap<K, V> {
    fn default() -> Self {
        OrderedMap { places: HashMap::default(), entries: Vec::new(), counts: Vec::new() }
    }
}

impl<K: Clone + Eq + Hash, V> OrderedMap<K, V> {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries[*self.places.get(key)?].as_ref().map(|(_, value)| value)
    }

    /// A key that is there already keeps its place, and gives its former value.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let place = *self.places.entry(key.clone()).or_insert(self.entries.len());
        if let Some(entry) = self.entries.get_mut(place) {
            return entry.replace((key, value)).map(|(_, former)| former);
        }
        let before: usize = (0..place.trailing_ones()).map(|level| self.counts[place - (1 << level)]).sum();
        self.counts.push(before + 1);
        self.entries.push(Some((key, value)));
        None
    }

    pub fn remove<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let mut place = self.places.remove(key)?;
        let (_, value) = self.entries[place].take()?;
        while let Some(count) = self.counts.get_mut(place) {
            *count -= 1;
            place += span(place);
        }
        if self.entries.len() > 2 * self.len() {
            for (key, value) in std::mem::take(self).entries.into_iter().flatten() {
                self.insert(key, value);
            }
        }
        Some(value)
    }

    /// The entry that has `n` others before it.
    pub fn nth(&self, mut n: usize) -> Option<&(K, V)> {
        let mut place = 0;
        for level in (0..=self.counts.len().checked_ilog2()?).rev() {
            if let Some(count) = self.counts.get(place + (1 << level) - 1).filter(|&&count| count <= n) {
                n -= count;
                place += 1 << level;
            }
        }
        self.entries.get(place)?.as_ref()
    }

    pub fn last(&self) -> Option<&(K, V)> {
        self.nth(self.len().checked_sub(1)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_like_a_list() {
        let (mut map, mut list) = (OrderedMap::default(), Vec::<(usize, usize)>::new());
        for step in 0..3000 {
            let (key, removes) = (step * step / 7 % 101, step % 5 < 1 + step / 300 % 2 * 3);
            let place = list.iter().position(|&(known, _)| known == key);
            let former = place.map(|place| list[place].1);
            assert_eq!(if removes { map.remove(&key) } else { map.insert(key, step) }, former);
            match place {
                Some(place) if removes => _ = list.remove(place),
                Some(place) => list[place].1 = step,
                None => list.extend((!removes).then_some((key, step))),
            }
            assert!(map.iter().eq(&list) && map.last() == list.last());
            assert!((0..=list.len()).all(|n| map.nth(n) == list.get(n)));
        }
    }
}
