//! The hints that tune a file. They have the standard's names, or else ROMIO's, which programs already use.

use std::ops::RangeInclusive;

use crate::object::Info;

/// Whether a technique is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Automatic,
    Enable,
    Disable,
}

const WORDS: [(&str, Switch); 5] = [
    ("automatic", Switch::Automatic),
    ("enable", Switch::Enable),
    ("disable", Switch::Disable),
    ("true", Switch::Enable),
    ("false", Switch::Disable),
];

impl Switch {
    fn update(&mut self, info: &Info, key: &str) {
        let given = info.get(key).unwrap_or_default();
        *self = WORDS.iter().find(|word| word.0.eq_ignore_ascii_case(given.trim())).map_or(*self, |word| word.1);
    }

    fn word(self) -> String {
        WORDS[self as usize].0.into()
    }
}

#[derive(Clone, Copy)]
pub struct Hints {
    /// Each by `Direction`.
    pub buffering: [Switch; 2],
    pub sieving: [Switch; 2],
    /// The stretch of the file that an aggregator handles at a time.
    pub window: usize,
    pub aggregators: usize,
    pub permissions: u32,
}

const BUFFERING: [&str; 2] = ["romio_cb_read", "romio_cb_write"];
const SIEVING: [&str; 2] = ["romio_ds_read", "romio_ds_write"];
const WINDOWS: RangeInclusive<usize> = 1..=1 << 30;

impl Hints {
    pub fn new(aggregators: usize) -> Hints {
        let automatic = [Switch::Automatic; 2];
        Hints { buffering: automatic, sieving: automatic, window: 4 << 20, aggregators, permissions: 0o666 }
    }

    /// Values that make no sense are ignored, as the standard has it.
    pub fn update(&mut self, info: &Info, ranks: usize) {
        for direction in 0..2 {
            self.buffering[direction].update(info, "collective_buffering");
            self.buffering[direction].update(info, BUFFERING[direction]);
            self.sieving[direction].update(info, SIEVING[direction]);
        }
        let number = |key, radix| usize::from_str_radix(info.get(key)?.trim(), radix).ok();
        self.window = number("cb_buffer_size", 10).filter(|size| WINDOWS.contains(size)).unwrap_or(self.window);
        self.aggregators = number("cb_nodes", 10).filter(|&count| count > 0).unwrap_or(self.aggregators).min(ranks);
        self.permissions = number("file_perm", 8).map_or(self.permissions, |bits| bits as u32 & 0o7777);
    }

    pub fn describe(&self) -> Info {
        let switches = BUFFERING.into_iter().zip(self.buffering).chain(SIEVING.into_iter().zip(self.sieving));
        let others = [
            ("collective_buffering", (self.buffering != [Switch::Disable; 2]).to_string()),
            ("cb_buffer_size", self.window.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
        ];
        others.into_iter().chain(switches.map(|(key, switch)| (key, switch.word()))).collect()
    }
}
