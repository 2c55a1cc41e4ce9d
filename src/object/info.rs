//! Info objects: keys and values, in the order in which the keys were first set.

use parking_lot::Mutex;

use super::ordered::OrderedMap;

#[derive(Debug, Default)]
pub struct Info(Mutex<OrderedMap<String, String>>);

impl Info {
    pub fn new() -> Self {
        Info::default()
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.0.lock().get(key).cloned()
    }

    /// A hint that is `true` or `false`, in any case and with any spaces around it.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_ascii_lowercase().parse().ok()
    }

    pub fn set(&self, key: &str, value: &str) {
        self.0.lock().insert(key.into(), value.into());
    }

    /// Returns the key's value, if it had one.
    pub fn remove(&self, key: &str) -> Option<String> {
        self.0.lock().remove(key)
    }

    pub fn key_count(&self) -> usize {
        self.0.lock().len()
    }

    pub fn nth_key(&self, n: usize) -> Option<String> {
        self.0.lock().nth(n).map(|(key, _)| key.clone())
    }
}

impl Clone for Info {
    fn clone(&self) -> Self {
        Info(Mutex::new(self.0.lock().clone()))
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let info = Info::new();
        entries.into_iter().for_each(|(key, value)| info.set(key.as_ref(), value.as_ref()));
        info
    }
}
