//! Attributes: values that the program caches on objects, under keys that have copy and delete callbacks.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::Meta;
use crate::base::error::Result;

/// The kind of object that a key or an error handler was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Communicator,
    Datatype,
    File,
    Session,
    Window,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An attribute's value. C reads an integer that Fortran set through a pointer to it, hence the boxes.
#[derive(Clone, Debug)]
pub enum Value {
    Pointer(usize),
    Int(Arc<AtomicI32>),
    Address(Arc<isize>),
}

impl Value {
    pub fn int(value: i32) -> Self {
        Value::Int(Arc::new(value.into()))
    }

    pub fn address(value: isize) -> Self {
        Value::Address(Arc::new(value))
    }

    /// What C sees. It stays valid for as long as the attribute is set.
    pub fn as_pointer(&self) -> usize {
        match self {
            Value::Pointer(pointer) => *pointer,
            Value::Int(value) => Arc::as_ptr(value) as usize,
            Value::Address(value) => Arc::as_ptr(value) as usize,
        }
    }

    /// What Fortran sees.
    pub fn as_integer(&self) -> isize {
        match self {
            Value::Pointer(pointer) => *pointer as isize,
            Value::Int(value) => value.load(Relaxed) as isize,
            Value::Address(value) => **value,
        }
    }
}

type Callback<T> = Box<dyn Fn(isize, i32, &Value) -> Result<T> + Send + Sync>;

/// A key. Its callbacks get the object's handle, the key's number and the value.
pub struct Keyval {
    pub owner: Owner,
    pub copy: Callback<Option<Value>>,
    pub delete: Callback<()>,
}

#[derive(Clone)]
pub(super) struct Attribute {
    /// Outlives the program's handle. Predefined attributes have none.
    keyval: Option<Arc<Keyval>>,
    value: Value,
}

impl Meta {
    fn find(&self, key: i32) -> Option<Attribute> {
        self.state.lock().attributes.get(&key).cloned()
    }

    fn add(&self, key: i32, attribute: Attribute) {
        let former = self.state.lock().attributes.insert(key, attribute);
        // Only now, without the lock: its key may have a destructor of the program's.
        drop(former);
    }

    pub fn attribute(&self, key: i32) -> Option<Value> {
        self.find(key).map(|attribute| attribute.value)
    }

    /// The key of an attribute that the program has set, even if it has freed the key since.
    pub fn keyval(&self, key: i32) -> Option<Arc<Keyval>> {
        self.find(key)?.keyval
    }

    /// Adds an attribute that has no callbacks, and is never copied.
    pub fn predefine(&self, key: i32, value: Value) {
        self.add(key, Attribute { keyval: None, value });
    }

    /// Sets an attribute, after deleting its former value.
    pub fn set_attribute(&self, key: i32, keyval: Arc<Keyval>, value: Value) -> Result<()> {
        self.delete_attribute(key)?;
        self.add(key, Attribute { keyval: Some(keyval), value });
        Ok(())
    }

    /// The attribute stays if its callback fails.
    pub fn delete_attribute(&self, key: i32) -> Result<()> {
        let Some(attribute) = self.find(key) else { return Ok(()) };
        if let Some(keyval) = &attribute.keyval {
            (keyval.delete)(self.handle(), key, &attribute.value)?;
        }
        self.state.lock().attributes.remove(&key);
        Ok(())
    }

    /// Deletes all attributes, the latest first, those that the callbacks set included.
    pub fn delete_attributes(&self) -> Result<()> {
        loop {
            let Some(key) = self.state.lock().attributes.last().map(|&(key, _)| key) else { return Ok(()) };
            self.delete_attribute(key)?;
        }
    }

    /// Gives a duplicate of the object the attributes that their callbacks want it to have.
    pub fn copy_attributes_to(&self, duplicate: &Meta) -> Result<()> {
        let attributes: Vec<_> = self.state.lock().attributes.iter().cloned().collect();
        for (key, attribute) in attributes {
            let Some(keyval) = &attribute.keyval else { continue };
            if let Some(value) = (keyval.copy)(self.handle(), key, &attribute.value)? {
                duplicate.add(key, Attribute { value, ..attribute });
            }
        }
        Ok(())
    }
}
