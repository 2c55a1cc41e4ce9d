//! The bytes of a connection whose ends have proved who they are, in the clear or through TLS.
//!
//! After a read that does not fill its slices, nothing waits in the stream, so the socket's readiness tells the rest. What
//! has been written has reached the kernel once `flush` succeeds.

use std::io::{self, BufReader, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use super::socket::Socket;

/// By itself rustls would make a system call for every 4 KiB.
const READ_AHEAD: usize = 64 << 10;

pub enum Stream {
    Clear(Socket),
    Encrypted(Box<Encrypted>),
}

pub struct Encrypted {
    socket: BufReader<Socket>,
    tls: rustls::Connection,
}

impl Stream {
    pub fn encrypted(socket: Socket, tls: rustls::Connection) -> Stream {
        Stream::Encrypted(Box::new(Encrypted { socket: BufReader::with_capacity(READ_AHEAD, socket), tls }))
    }

    pub fn socket(&self) -> &Socket {
        match self {
            Stream::Clear(socket) => socket,
            Stream::Encrypted(stream) => stream.socket.get_ref(),
        }
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket().as_fd()
    }
}

impl Encrypted {
    /// Fills `slices`, until an error or the end of the stream. It counts the bytes in `total`.
    fn fill(&mut self, slices: &mut [IoSliceMut], total: &mut usize) -> io::Result<()> {
        for mut rest in slices.iter_mut().map(|slice| &mut **slice) {
            while !rest.is_empty() {
                match self.tls.reader().read(rest) {
                    Ok(len @ 1..) => (rest, *total) = (&mut rest[len..], *total + len),
                    Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                        self.tls.read_tls(&mut self.socket)?;
                        self.tls.process_new_packets().map_err(io::Error::other)?;
                    }
                    _end_of_stream => return Ok(()),
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.tls.wants_write() {
            self.tls.write_tls(self.socket.get_mut())?;
        }
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(bytes)])
    }

    fn read_vectored(&mut self, slices: &mut [IoSliceMut]) -> io::Result<usize> {
        let mut total = 0;
        match self {
            Stream::Clear(socket) => socket.read_vectored(slices),
            Stream::Encrypted(stream) => match stream.fill(slices, &mut total) {
                Err(cause) if total == 0 || cause.kind() != ErrorKind::WouldBlock => Err(cause),
                _ => Ok(total),
            },
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        match self {
            Stream::Clear(socket) => socket.write_vectored(slices),
            Stream::Encrypted(stream) => stream.flush().and_then(|()| stream.tls.writer().write_vectored(slices)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Stream::Clear(_) => Ok(()),
            Stream::Encrypted(stream) => stream.flush(),
        }
    }
}
