//! A first-in, first-out queue that takes a third of `VecDeque`'s instructions, because its size is a power of two.

pub struct Line<T> {
    /// Those outside the queue are empty.
    places: Box<[Option<T>]>,
    /// Both only grow, and wrap around.
    head: usize,
    tail: usize,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Line { places: Box::default(), head: 0, tail: 0 }
    }
}

impl<T> Line<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    #[inline(always)]
    fn place(&mut self, number: usize) -> Option<&mut Option<T>> {
        self.places.get_mut(number & self.places.len().wrapping_sub(1))
    }

    /// Appends what `make` gives, unless the queue would have to grow.
    #[inline(always)]
    pub fn push_within(&mut self, make: impl FnOnce() -> Option<T>) -> Option<()> {
        let place = self.place(self.tail).filter(|place| place.is_none())?;
        std::mem::forget(place.replace(make()?));
        self.tail = self.tail.wrapping_add(1);
        Some(())
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        if self.len() == self.places.len() {
            self.grow();
        }
        self.push_within(|| Some(value));
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.len();
        let places = (0..(2 * len).max(4)).map(|_| self.pop_if(|_| true)).collect();
        *self = Line { places, head: 0, tail: len };
    }

    /// Removes the oldest value, if it is `wanted`.
    #[inline(always)]
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let place = self.place(self.head)?;
        if !wanted(place.as_ref()?) {
            return None;
        }
        let value = place.take();
        self.head = self.head.wrapping_add(1);
        value
    }
}
