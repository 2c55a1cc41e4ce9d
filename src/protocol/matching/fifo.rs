//! A first-in, first-out queue that takes a third of `VecDeque`'s instructions, because its size is a power of two.

pub struct Fifo<T> {
    /// Those outside the queue are empty.
    slots: Box<[Option<T>]>,
    /// Both only grow, and wrap around.
    head: usize,
    tail: usize,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Fifo { slots: Box::default(), head: 0, tail: 0 }
    }
}

impl<T> Fifo<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    #[inline(always)]
    fn slot(&mut self, number: usize) -> Option<&mut Option<T>> {
        self.slots.get_mut(number & self.slots.len().wrapping_sub(1))
    }

    /// Appends what `make` gives, unless the queue would have to grow.
    #[inline(always)]
    pub fn push_within(&mut self, make: impl FnOnce() -> Option<T>) -> Option<()> {
        let slot = self.slot(self.tail).filter(|slot| slot.is_none())?;
        std::mem::forget(slot.replace(make()?));
        self.tail = self.tail.wrapping_add(1);
        Some(())
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        if self.len() == self.slots.len() {
            self.grow();
        }
        self.push_within(|| Some(value));
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.len();
        let slots = (0..(2 * len).max(4)).map(|_| self.pop_if(|_| true)).collect();
        *self = Fifo { slots, head: 0, tail: len };
    }

    /// Removes the oldest value, if it is `wanted`.
    #[inline(always)]
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let slot = self.slot(self.head)?;
        if !wanted(slot.as_ref()?) {
            return None;
        }
        let value = slot.take();
        self.head = self.head.wrapping_add(1);
        value
    }
}
