//! A static of which each simulated process has its own. In the library it is just the value.

use std::ops::Deref;

pub struct PerProcess<T>(T);

impl<T> PerProcess<T> {
    /// `value` has to be the default one, with which each simulated process starts.
    pub const fn new(value: T) -> Self {
        PerProcess(value)
    }
}

impl<T: Default + Sync + 'static> Deref for PerProcess<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        #[cfg(test)]
        if let Some(statics) = simulated::CURRENT.get() {
            return statics.value_at(std::ptr::from_ref(self).addr());
        }
        &self.0
    }
}

#[cfg(test)]
pub mod simulated {
    use std::any::Any;
    use std::cell::{Cell, RefCell};

    thread_local! {
        /// The statics of the simulated process that this thread is running.
        pub static CURRENT: Cell<Option<&'static Statics>> = const { Cell::new(None) };
    }

    #[derive(Default)]
    pub struct Statics(RefCell<Vec<(usize, &'static dyn Any)>>);

    impl Statics {
        pub(super) fn value_at<T: Default + 'static>(&self, address: usize) -> &'static T {
            let known = self.0.borrow().iter().find(|(known, _)| *known == address).map(|&(_, value)| value);
            let value = known.unwrap_or_else(|| {
                let value: &dyn Any = Box::leak(Box::<T>::default());
                self.0.borrow_mut().push((address, value));
                value
            });
            value.downcast_ref().expect("a static has one type")
        }
    }
}
