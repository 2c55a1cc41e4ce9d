//! Passes an open file to other processes of the same user, over a Unix socket that has no place in the file system.
//!
//! Anyone can see the socket's name, so a caller must also have our user id and know a secret. The secret covers user
//! namespaces in which strangers' ids and ours read the same.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, send, sendmsg};
use rustix::process::geteuid;
use rustix::rand::{GetRandomFlags, getrandom};

const NAME_LEN: usize = 8;
const SECRET_LEN: usize = 16;
/// How long a caller may take to tell the secret.
const PATIENCE: Duration = Duration::from_secs(60);

/// The socket's name, then the secret.
pub type Invitation = [u8; NAME_LEN + SECRET_LEN];

fn address(invitation: &Invitation) -> io::Result<SocketAddr> {
    let name = u64::from_ne_bytes(std::array::from_fn(|index| invitation[index]));
    SocketAddr::from_abstract_name(format!("volley-{name:016x}"))
}

/// The user at the other end. rustix's call cannot be used, as it takes no process id of 0, which is how one from
/// another namespace reads.
fn user_of(caller: &UnixStream) -> io::Result<libc::uid_t> {
    let (mut peer, mut len) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes no more than `len` bytes, which is the size of `peer`.
    match unsafe {
        libc::getsockopt(caller.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len)
    } {
        0 => Ok(peer.uid),
        _ => Err(io::Error::last_os_error()),
    }
}

pub struct Host {
    listener: UnixListener,
    invitation: Invitation,
}

impl Host {
    pub fn listen() -> io::Result<Self> {
        let mut invitation = [0; NAME_LEN + SECRET_LEN];
        getrandom(&mut invitation, GetRandomFlags::empty())?;
        Ok(Host { listener: UnixListener::bind_addr(&address(&invitation)?)?, invitation })
    }

    pub fn invitation(&self) -> &Invitation {
        &self.invitation
    }

    /// Gives `file` to `guests` invited callers, one at a time, and hangs up on all others.
    pub fn serve(&self, file: BorrowedFd, mut guests: usize) -> io::Result<()> {
        while guests > 0 {
            let (mut caller, _) = self.listener.accept()?;
            if self.is_invited(&mut caller).unwrap_or(false) {
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
                let mut control = SendAncillaryBuffer::new(&mut space);
                let files = [file];
                control.push(SendAncillaryMessage::ScmRights(&files));
                retry_on_intr(|| sendmsg(&caller, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
                guests -= 1;
            }
        }
        Ok(())
    }

    /// Has [`serve`](Self::serve) return on another thread, with an error.
    pub fn close(&self) {
        let _it_is_a_socket = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }

    fn is_invited(&self, caller: &mut UnixStream) -> io::Result<bool> {
        if user_of(caller)? != geteuid().as_raw() {
            return Ok(false);
        }
        let mut secret = [0; SECRET_LEN];
        caller.set_read_timeout(Some(PATIENCE))?;
        caller.read_exact(&mut secret)?;
        Ok(secret == self.invitation[NAME_LEN..])
    }
}

/// Fetches the file of the host that made `invitation`.
pub fn fetch(invitation: &Invitation) -> io::Result<OwnedFd> {
    let refusal = || io::Error::other("it has ended or runs as another user, or this process may open no more files");
    let host = UnixStream::connect_addr(&address(invitation)?).map_err(|cause| match cause.kind() {
        io::ErrorKind::ConnectionRefused => io::Error::other("it has ended, or is in another network namespace"),
        _ => cause,
    })?;
    retry_on_intr(|| send(&host, &invitation[NAME_LEN..], SendFlags::NOSIGNAL)).map_err(|_| refusal())?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| recvmsg(&host, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC))
        .map_err(|_| refusal())?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or_else(refusal)
}
