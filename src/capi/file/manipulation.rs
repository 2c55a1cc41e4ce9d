//! Opening and closing files, and their sizes, hints, views, pointers and consistency.

use super::natural;
use crate::abi::*;
use crate::capi::prelude::*;
use crate::capi::session::with_memory_kinds;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::group::Group;
use crate::io::{self, AccessMode, File, Whence};

fn mode(amode: i32) -> Result<AccessMode> {
    const ACCESS: i32 = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
    const CREATION: i32 = MPI_MODE_CREATE | MPI_MODE_EXCL;
    const OTHERS: i32 = MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND;
    let has = |flags: i32| amode & flags != 0;
    let rule = if has(!(ACCESS | CREATION | OTHERS)) {
        "must be made of the MPI_MODE constants for files"
    } else if (amode & ACCESS).count_ones() != 1 {
        "must hold exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
    } else if has(MPI_MODE_RDONLY) && has(CREATION) {
        "MPI_MODE_RDONLY excludes MPI_MODE_CREATE and MPI_MODE_EXCL"
    } else if has(MPI_MODE_RDWR) && has(MPI_MODE_SEQUENTIAL) {
        "MPI_MODE_RDWR excludes MPI_MODE_SEQUENTIAL"
    } else {
        return Ok(AccessMode {
            bits: amode,
            read: !has(MPI_MODE_WRONLY),
            write: !has(MPI_MODE_RDONLY),
            create: has(MPI_MODE_CREATE),
            exclusive: has(MPI_MODE_EXCL),
            delete_on_close: has(MPI_MODE_DELETE_ON_CLOSE),
            sequential: has(MPI_MODE_SEQUENTIAL),
            append: has(MPI_MODE_APPEND),
        });
    };
    Err(error!(Amode, "amode is {amode}, but {rule}"))
}

fn origin(whence: i32) -> Result<Whence> {
    match whence {
        MPI_SEEK_SET => Ok(Whence::Start),
        MPI_SEEK_CUR => Ok(Whence::Current),
        MPI_SEEK_END => Ok(Whence::End),
        _ => Err(error!(Arg, "whence is {whence}, but must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END")),
    }
}

/// Opens a file at all processes of a communicator.
pub fn MPI_File_open(
    comm: &Arc<Comm>,
    filename: &CStr,
    amode: i32,
    info: Option<&Arc<Info>>,
    fh: Out<Option<Arc<File>>>,
) -> Result<()> {
    fh.set(None)?;
    crate::sys::inherited::reserve_closed_streams();
    let file = File::open(comm, filename.to_bytes(), mode(amode), info.map(|info| &**info), FILE_DEFAULTS.inherit());
    fh.set(Some(Arc::new(file.map_err(|error| FILE_DEFAULTS.blame(error))?)))
}

/// Closes a file. The handle is freed even if that fails.
pub fn MPI_File_close(fh: InOut<Handle<File>>) -> Result<()> {
    let file = fh.object()?;
    let closed = file.close().map_err(|error| file.meta.blame(error));
    fh.free().and(closed)
}

/// Deletes a file.
pub fn MPI_File_delete(filename: &CStr, _info: Option<&Arc<Info>>) -> Result<()> {
    io::delete(filename.to_bytes()).map_err(|error| FILE_DEFAULTS.blame(error))
}

/// Truncates or extends a file.
pub fn MPI_File_set_size(fh: &Arc<File>, size: Offset) -> Result<()> {
    fh.resize(natural(size, "size"))
}

/// Reserves space for the start of a file.
pub fn MPI_File_preallocate(fh: &Arc<File>, size: Offset) -> Result<()> {
    fh.preallocate(natural(size, "size"))
}

/// Gets the size of a file in bytes.
pub fn MPI_File_get_size(fh: &Arc<File>, size: Out<Offset>) -> Result<()> {
    size.cast().set(fh.size()?)
}

/// Gets the group that opened a file.
pub fn MPI_File_get_group(fh: &Arc<File>, group: Out<Arc<Group>>) -> Result<()> {
    group.set(fh.group().clone())
}

/// Gets the mode in which a file was opened.
pub fn MPI_File_get_amode(fh: &Arc<File>, amode: Out<i32>) -> Result<()> {
    amode.set(fh.mode.bits)
}

/// Changes the hints of a file.
pub fn MPI_File_set_info(fh: &Arc<File>, info: Option<&Arc<Info>>) -> Result<()> {
    info.inspect(|info| fh.set_hints(info));
    Ok(())
}

/// Gets the hints that a file uses.
pub fn MPI_File_get_info(fh: &Arc<File>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.set(with_memory_kinds(fh.hints(), fh.group().session()))
}

/// Chooses which bytes of a file each process sees, and resets the file pointers.
pub fn MPI_File_set_view(
    fh: &Arc<File>,
    disp: Offset,
    etype: &Arc<Datatype>,
    filetype: &Arc<Datatype>,
    datarep: String,
    info: Option<&Arc<Info>>,
) -> Result<()> {
    let displacement = (disp != MPI_DISPLACEMENT_CURRENT).then(|| natural(disp, "disp")).transpose();
    fh.set_view(displacement, etype, filetype, &datarep)?;
    MPI_File_set_info(fh, info)
}

/// Gets the view of a file. The derived types among the results must be freed.
pub fn MPI_File_get_view(
    fh: &Arc<File>,
    disp: Out<Offset>,
    etype: Out<Arc<Datatype>>,
    filetype: Out<Arc<Datatype>>,
    datarep: TextOut,
) -> Result<()> {
    let view = fh.view();
    datarep.set(view.datarep.name(), MPI_MAX_DATAREP_STRING)?;
    disp.cast().set(view.displacement)?;
    etype.set(view.etype.clone())?;
    filetype.set(view.filetype.clone())
}

/// Gets the extent of a datatype in a file's representation.
pub fn MPI_File_get_type_extent(fh: &Arc<File>, datatype: &Arc<Datatype>, extent: Out<Extent>) -> Result<()> {
    extent.set(fh.view().datarep.geometry(datatype)?.1)
}

/// Converts an offset in the view to one in bytes from the start of the file.
pub fn MPI_File_get_byte_offset(fh: &Arc<File>, offset: Offset, disp: Out<Offset>) -> Result<()> {
    disp.cast().set(fh.view().byte_offset(natural(offset, "offset")?)?)
}

/// Moves the individual file pointer.
pub fn MPI_File_seek(fh: &Arc<File>, offset: Offset, whence: i32) -> Result<()> {
    fh.seek(offset as isize, origin(whence)?)
}

/// Moves the shared file pointer.
pub fn MPI_File_seek_shared(fh: &Arc<File>, offset: Offset, whence: i32) -> Result<()> {
    fh.seek_shared(offset as isize, origin(whence))
}

/// Gets the individual file pointer, in etypes.
pub fn MPI_File_get_position(fh: &Arc<File>, offset: Out<Offset>) -> Result<()> {
    offset.cast().set(fh.position()?)
}

/// Gets the shared file pointer, in etypes.
pub fn MPI_File_get_position_shared(fh: &Arc<File>, offset: Out<Offset>) -> Result<()> {
    offset.cast().set(fh.shared_position()?)
}

/// Turns atomic mode on or off.
pub fn MPI_File_set_atomicity(fh: &Arc<File>, flag: bool) -> Result<()> {
    fh.set_atomic(flag)
}

/// Tells whether a file is in atomic mode.
pub fn MPI_File_get_atomicity(fh: &Arc<File>, flag: Out<bool>) -> Result<()> {
    flag.set(fh.is_atomic())
}

/// Waits until the storage device holds what was written.
pub fn MPI_File_sync(fh: &Arc<File>) -> Result<()> {
    fh.sync()
}
