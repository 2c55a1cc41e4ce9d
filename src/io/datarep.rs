//! Data representations: the standard's three, and those that the program registers.

use std::sync::Arc;

use parking_lot::Mutex;

use super::mode::IoDirection;
use crate::base::error::Result;
use crate::datatype::{Datatype, Layout, Predefined};
use crate::error;

/// What a conversion function is given. An *item* is one basic element of the datatype.
pub struct ConversionCall<'a> {
    /// The program's whole array of `datatype`.
    pub userbuf: *mut u8,
    pub datatype: &'a Arc<Datatype>,
    /// The number of the first item in `userbuf`.
    pub position: usize,
    /// The number of items, which fits an `i32`.
    pub count: usize,
    /// Just these items, packed, in the file's representation.
    pub filebuf: *mut u8,
}

pub type ConversionFn = Box<dyn Fn(ConversionCall) -> Result<()> + Send + Sync>;
/// Gives the bytes that an item takes in the file, at least 1.
pub type ExtentFn = Box<dyn Fn(Predefined) -> Result<usize> + Send + Sync>;

/// A representation of the program's.
pub struct UserDatarep {
    pub name: String,
    /// Indexed by `IoDirection`. Where there is none, the bytes move as they are.
    pub conversions: [Option<ConversionFn>; 2],
    pub extent: ExtentFn,
}

/// The standard has no call to remove one.
static REGISTERED: Mutex<Vec<&'static UserDatarep>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub enum Datarep {
    Native,
    /// The same as native.
    Internal,
    External32,
    User(&'static UserDatarep),
}

impl UserDatarep {
    pub fn register(self) -> Result<()> {
        let mut registered = REGISTERED.lock();
        if Datarep::find(&self.name, &registered).is_some() {
            return Err(error!(DupDatarep, "datarep is {:?}, which is defined already", self.name));
        }
        registered.push(Box::leak(Box::new(self)));
        Ok(())
    }

    pub(super) fn conversion(&self, direction: IoDirection) -> Option<&ConversionFn> {
        self.conversions[direction as usize].as_ref()
    }
}

impl Datarep {
    /// The standard's names may be in any case. The program's are as it gave them.
    fn find(name: &str, registered: &[&'static UserDatarep]) -> Option<Datarep> {
        let standard = [Datarep::Native, Datarep::Internal, Datarep::External32];
        let standard = standard.into_iter().find(|datarep| datarep.name().eq_ignore_ascii_case(name.trim()));
        standard.or_else(|| registered.iter().copied().find(|user| user.name.trim() == name.trim()).map(Datarep::User))
    }

    pub fn named(name: &str) -> Result<Datarep> {
        Datarep::find(name, &REGISTERED.lock()).ok_or_else(|| {
            error!(
                UnsupportedDatarep,
                "datarep is {name:?}, but must be \"native\", \"internal\", \"external32\" or a name that this process \
                 has given to MPI_Register_datarep"
            )
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Datarep::Native => "native",
            Datarep::Internal => "internal",
            Datarep::External32 => "external32",
            Datarep::User(user) => &user.name,
        }
    }

    /// The layout and the extent of a datatype in the file.
    pub fn geometry(self, datatype: &Datatype) -> Result<(Layout, isize)> {
        match self {
            Datarep::Native | Datarep::Internal => Ok((datatype.layout().clone(), datatype.extent())),
            Datarep::External32 => datatype.geometry_with(|item| Ok(item.external_size())),
            Datarep::User(user) => datatype.geometry_with(&user.extent),
        }
    }
}
