//! The numbers and the credits of the frames between two ports.
//!
//! Most providers take in every message at once, and keep without limit those for which no receive is posted. So a
//! sender pays for each frame, and gets its credits back once the receiver has handled it. They return with any frame
//! the other way, or by themselves when half the window is owed.

/// The credits that a sender starts with: so many short frames, or a megabyte of long ones.
pub const WINDOW: u16 = 256;
const BYTES_PER_CREDIT: usize = 4096;
/// A frame of this payload costs much less than half the window, so a sender that waits is always owed that half.
pub const LONGEST_PAYLOAD: usize = 64 << 10;

fn cost(payload: usize) -> u16 {
    1 + (payload / BYTES_PER_CREDIT) as u16
}

pub struct Window {
    /// The number of the next frame to the peer.
    next: u16,
    credits: u16,
    /// For frames from the peer that have been handled.
    owed: u16,
}

impl Default for Window {
    fn default() -> Self {
        Window { next: 0, credits: WINDOW, owed: 0 }
    }
}

impl Window {
    /// The number for the next frame, unless there are too few credits for its payload.
    #[inline]
    pub fn next_sequence(&self, payload: usize) -> Option<u16> {
        assert!(payload <= LONGEST_PAYLOAD);
        (cost(payload) <= self.credits).then_some(self.next)
    }

    /// What the next message to the peer gives back.
    #[inline]
    pub fn owed(&self) -> u16 {
        self.owed
    }

    /// Whether credits should go back without waiting for a frame.
    #[inline]
    pub fn is_overdue(&self) -> bool {
        self.owed >= WINDOW / 2
    }

    #[inline]
    pub fn note_frame_sent(&mut self, payload: usize) {
        (self.next, self.credits, self.owed) = (self.next.wrapping_add(1), self.credits - cost(payload), 0);
    }

    pub fn note_credits_sent(&mut self) {
        self.owed = 0;
    }

    /// `None` if the peer cannot have had the credits for that frame.
    #[inline]
    pub fn note_frame_handled(&mut self, payload: usize) -> Option<()> {
        self.owed += cost(payload);
        (self.owed <= WINDOW).then_some(())
    }

    /// `None` if the peer gives back more than it has had.
    #[inline]
    pub fn regain(&mut self, credits: u16) -> Option<()> {
        self.credits = self.credits.checked_add(credits).filter(|&all| all <= WINDOW)?;
        Some(())
    }
}
