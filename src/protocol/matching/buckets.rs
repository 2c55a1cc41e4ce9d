//! A first-in, first-out list for each pattern, from which any entry can be removed in constant time.

use hashbrown::hash_map::Entry;
use slab::Slab;

use crate::base::collections::HashMap;
use crate::protocol::envelope::Pattern;

/// Each list is a circle, so its first node knows the last.
struct Node<T> {
    previous: u32,
    next: u32,
    value: T,
}

pub struct Buckets<T> {
    first: HashMap<Pattern, u32>,
    nodes: Slab<Node<T>>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Buckets { first: HashMap::default(), nodes: Slab::new() }
    }
}

impl<T> Buckets<T> {
    /// The id that the next entry will get.
    pub fn next_id(&self) -> u32 {
        self.nodes.vacant_key() as u32
    }

    /// Appends `value` to the list of `pattern`, and returns the entry's id.
    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, value: T) -> u32 {
        let id = self.next_id();
        let next = match self.first.entry(pattern) {
            Entry::Occupied(first) => *first.get(),
            Entry::Vacant(first) => *first.insert(id),
        };
        let mut previous = id;
        if next != id {
            previous = std::mem::replace(&mut self.nodes[next as usize].previous, id);
            self.nodes[previous as usize].next = id;
        }
        self.nodes.insert(Node { previous, next, value });
        id
    }

    /// The oldest entry of the list of `pattern`.
    pub fn first(&self, pattern: Pattern) -> Option<(u32, &T)> {
        self.first.get(&pattern).map(|&id| (id, &self.nodes[id as usize].value))
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        self.nodes.get(id as usize).map(|node| &node.value)
    }

    /// All entries, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.nodes.iter().map(|(id, node)| (id as u32, &node.value))
    }

    /// Removes the oldest entry of the list of `pattern`, with one look-up.
    #[inline(always)]
    pub fn pop(&mut self, pattern: Pattern) -> Option<T> {
        let first = self.first.remove(&pattern)?;
        let Node { previous, next, value } = self.nodes.remove(first as usize);
        if next != first {
            self.nodes[previous as usize].next = next;
            self.nodes[next as usize].previous = previous;
            self.first.insert(pattern, next);
        }
        Some(value)
    }

    /// Removes the entry `id` from the list of `pattern`.
    pub fn remove(&mut self, pattern: Pattern, id: u32) -> T {
        let Node { previous, next, value } = self.nodes.remove(id as usize);
        if next == id {
            self.first.remove(&pattern);
            return value;
        }
        self.nodes[previous as usize].next = next;
        self.nodes[next as usize].previous = previous;
        if let Entry::Occupied(mut first) = self.first.entry(pattern)
            && *first.get() == id
        {
            first.insert(next);
        }
        value
    }
}
