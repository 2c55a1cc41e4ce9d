//! The task that reads a rank's letters, in whichever thread makes progress.

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::post::{self, PIECE, Topic};
use super::{holds, leaks, pairing, partitions, summary, windows};
use crate::base::collections::HashMap;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::launch::fatal::fatal;
use crate::request::{self, Request, Status};

static TASK: Mutex<Option<Request>> = Mutex::new(None);

pub fn start() {
    *TASK.lock() = Some(request::spawn(0, listen()));
}

pub fn stop() {
    post::send(post::me(), Topic::Stop, &());
    post::close();
    let task = TASK.lock().take();
    task.map(Request::wait);
}

fn decode<T: DeserializeOwned>(letter: &[u8], from: u32) -> T {
    postcard::from_bytes(letter).unwrap_or_else(|_| fatal(format_args!("the checker of rank {from} makes no sense")))
}

async fn listen() -> Result<Status> {
    let (room, mut unfinished) = (Buffer::from_vec(vec![0; PIECE]), HashMap::<u32, Vec<u8>>::default());
    loop {
        let Status { source, tag, bytes, .. } = post::channel().irecv(room.clone(), None, None).await?;
        let (from, mut piece) = (source as u32, room.slice(0, bytes).to_vec());
        if bytes == PIECE {
            unfinished.entry(from).or_default().append(&mut piece);
            continue;
        }
        let letter = &[unfinished.remove(&from).unwrap_or_default(), piece].concat();
        match Topic::of(tag) {
            Some(Topic::Stop) => return Ok(Status::EMPTY),
            Some(Topic::Finding) => summary::add(decode(letter, from)),
            Some(Topic::Counts) => summary::add_counts(decode(letter, from)),
            Some(Topic::Note) => pairing::add_note(decode(letter, from)),
            Some(Topic::Unpaired) => pairing::give_up(decode(letter, from)),
            Some(Topic::Lasting) => leaks::cede(decode(letter, from)),
            Some(Topic::Relief) => holds::relieve(decode(letter, from)),
            Some(Topic::Release) => holds::release_site(&decode(letter, from)),
            Some(Topic::Window) => windows::read(decode(letter, from)),
            Some(Topic::Partitions) => partitions::add_note(decode(letter, from)),
            Some(Topic::Receipt) | None => {}
        }
    }
}
