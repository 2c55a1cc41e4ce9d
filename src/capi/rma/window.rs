//! Making, freeing and asking about windows.

use super::unless_null;
use crate::base::error::Class;
use crate::capi::memory::alignment_hint;
use crate::capi::prelude::*;
use crate::capi::session::with_memory_kinds;
use crate::comm::Comm;
use crate::datatype::{Buffer, Span};
use crate::group::Group;
use crate::object::Value;
use crate::rma::{Flavor, Hints, Shape, Window};

// SAFETY: no other type is of this kind.
unsafe impl Object for Window {
    const KIND: Kind = Kind::Win;

    fn meta(&self) -> Option<&Meta> {
        Some(Window::meta(self))
    }
}

fn checked_size(size: Aint) -> Result<usize> {
    usize::try_from(size).map_err(|_| error!(Size, "size is {size}, but must not be negative"))
}

fn shape(size: Aint, disp_unit: Displacement) -> Result<Shape> {
    match usize::try_from(disp_unit) {
        Ok(unit @ 1..) => Ok(Shape { size: checked_size(size)?, unit }),
        _ => Err(error!(Disp, "disp_unit is {disp_unit}, but must be positive")),
    }
}

fn hints(info: Option<&Arc<Info>>) -> Result<Hints> {
    Ok(Hints::new(info.map(Arc::as_ref), alignment_hint(info)?))
}

fn region(base: Address, size: usize) -> Result<Span> {
    let bytes = base.bytes(size).map_err(|error| error!(Base, "{}", error.message()))?;
    Ok(bytes.span().expect("the bytes are contiguous, and the program's"))
}

fn address(memory: Option<&Buffer>) -> Opaque {
    Opaque(memory.and_then(Buffer::contiguous).map_or(0, <*mut u8>::expose_provenance))
}

/// Gives a new window its attributes and its handle, and returns its base.
fn publish(window: Window, win: Out<Arc<Window>>) -> Result<Opaque> {
    let (base, Shape { size, unit }) = (address(window.memory_of(window.rank())), window.own_shape());
    let flavor = match window.flavor() {
        Flavor::Create => abi::MPI_WIN_FLAVOR_CREATE,
        Flavor::Allocate => abi::MPI_WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => abi::MPI_WIN_FLAVOR_SHARED,
        Flavor::Dynamic => abi::MPI_WIN_FLAVOR_DYNAMIC,
    };
    for (key, value) in [
        (abi::MPI_WIN_BASE, Value::Pointer(base.0)),
        (abi::MPI_WIN_SIZE, Value::address(size as isize)),
        (abi::MPI_WIN_DISP_UNIT, Value::int(unit.try_into().unwrap_or(abi::MPI_UNDEFINED))),
        (abi::MPI_WIN_CREATE_FLAVOR, Value::int(flavor)),
        (abi::MPI_WIN_MODEL, Value::int(abi::MPI_WIN_UNIFIED)),
    ] {
        window.meta().predefine(key, value);
    }
    win.set(Arc::new(window)).map(|()| base)
}

/// Creates a window on the program's memory.
pub fn MPI_Win_create(
    base: Address,
    size: Aint,
    disp_unit: Displacement,
    info: Option<&Arc<Info>>,
    comm: &Arc<Comm>,
    win: Out<Arc<Window>>,
) -> Result<()> {
    let Shape { size, unit } = shape(size, disp_unit)?;
    publish(Window::create(comm, region(base, size)?, unit, hints(info)?)?, win).map(drop)
}

/// Allocates memory and creates a window on it. Ranks of one node access it with loads, stores and atomics.
pub fn MPI_Win_allocate(
    size: Aint,
    disp_unit: Displacement,
    info: Option<&Arc<Info>>,
    comm: &Arc<Comm>,
    baseptr: Out<Opaque>,
    win: Out<Arc<Window>>,
) -> Result<()> {
    baseptr.set(publish(Window::allocate(comm, shape(size, disp_unit)?, hints(info)?)?, win)?)
}

/// Allocates memory that all ranks can address, and creates a window on it.
pub fn MPI_Win_allocate_shared(
    size: Aint,
    disp_unit: Displacement,
    info: Option<&Arc<Info>>,
    comm: &Arc<Comm>,
    baseptr: Out<Opaque>,
    win: Out<Arc<Window>>,
) -> Result<()> {
    baseptr.set(publish(Window::allocate_shared(comm, shape(size, disp_unit)?, hints(info)?)?, win)?)
}

/// Gets the address of a rank's memory. The size is 0 if this process cannot address it.
pub fn MPI_Win_shared_query(
    win: &Arc<Window>,
    rank: i32,
    size: Out<Aint>,
    disp_unit: Out<Displacement>,
    baseptr: Out<Opaque>,
) -> Result<()> {
    let (memory, unit) = win.query(unless_null(rank))?;
    size.set(memory.map_or(0, Buffer::len) as isize)?;
    disp_unit.set(unit as isize)?;
    baseptr.set(address(memory))
}

/// Creates a window to which memory is attached later.
pub fn MPI_Win_create_dynamic(info: Option<&Arc<Info>>, comm: &Arc<Comm>, win: Out<Arc<Window>>) -> Result<()> {
    publish(Window::create_dynamic(comm, hints(info)?)?, win).map(drop)
}

/// Attaches memory to a dynamic window.
pub fn MPI_Win_attach(win: &Arc<Window>, base: Address, size: Aint) -> Result<()> {
    win.attach(region(base, checked_size(size)?)?)
}

/// Detaches memory from a dynamic window.
pub fn MPI_Win_detach(win: &Arc<Window>, base: ConstAddress) -> Result<()> {
    win.detach(base.as_ptr().addr())
}

/// Frees a window, once all its ranks have called this.
pub fn MPI_Win_free(win: InOut<Handle<Window>>) -> Result<()> {
    let window = win.object()?;
    match window.free().map_err(|error| window.meta().blame(error)) {
        Err(error) if !matches!(error.class(), Class::ProcFailed | Class::Revoked) => Err(error),
        freed => win.free().and(freed),
    }
}

/// Gets the group of a window.
pub fn MPI_Win_get_group(win: &Arc<Window>, group: Out<Arc<Group>>) -> Result<()> {
    group.set(win.group().clone())
}

/// Sets hints of a window.
pub fn MPI_Win_set_info(win: &Arc<Window>, info: Option<&Arc<Info>>) -> Result<()> {
    info.inspect(|info| win.hints.update(info));
    Ok(())
}

/// Gets the hints that are in force for a window.
pub fn MPI_Win_get_info(win: &Arc<Window>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.set(with_memory_kinds(win.hints.in_force(), win.group().session()))
}
