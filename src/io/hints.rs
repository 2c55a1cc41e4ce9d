//! The hints that tune a file. Where the standard or ROMIO has a name for one, we use it.

use std::ops::RangeInclusive;

use super::mode::IoDirection;
use super::stripes::Stripes;
use crate::object::Info;

/// Whether a technique is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toggle {
    Automatic,
    Enable,
    Disable,
}

const WORDS: [(&str, Toggle); 5] = [
    ("automatic", Toggle::Automatic),
    ("enable", Toggle::Enable),
    ("disable", Toggle::Disable),
    ("true", Toggle::Enable),
    ("false", Toggle::Disable),
];

impl Toggle {
    fn given(info: &Info, key: &str) -> Option<Toggle> {
        let given = info.get(key)?;
        WORDS.iter().find(|word| word.0.eq_ignore_ascii_case(given.trim())).map(|word| word.1)
    }

    fn update(&mut self, info: &Info, key: &str) {
        *self = Toggle::given(info, key).unwrap_or(*self);
    }

    fn word(self) -> String {
        WORDS[self as usize].0.into()
    }
}

#[derive(Clone, Copy)]
pub struct FileHints {
    /// Collective buffering, indexed by `IoDirection`.
    pub buffering: [Toggle; 2],
    /// Data sieving, indexed by `IoDirection`.
    pub sieving: [Toggle; 2],
    /// The bytes of the file that an aggregator handles at a time.
    pub buffer_size: usize,
    pub aggregators: usize,
    pub permissions: u32,
    pub sync_on_close: bool,
    /// What the file system says of the file's layout, what the program says, and what the size of its blocks suggests.
    pub reported_stripes: Stripes,
    given_stripes: Stripes,
    pub guessed_stripes: Stripes,
}

const BUFFERING: [&str; 2] = ["romio_cb_read", "romio_cb_write"];
const SIEVING: [&str; 2] = ["romio_ds_read", "romio_ds_write"];
const SYNC_ON_CLOSE: &str = "sync_on_close";
const STRIPING: [&str; 2] = ["striping_unit", "striping_factor"];
const BUFFER_SIZES: RangeInclusive<usize> = 1..=1 << 30;

impl FileHints {
    pub fn new(aggregators: usize) -> FileHints {
        let automatic = [Toggle::Automatic; 2];
        FileHints {
            buffering: automatic,
            sieving: automatic,
            buffer_size: 4 << 20,
            aggregators,
            permissions: 0o666,
            sync_on_close: true,
            reported_stripes: Stripes::default(),
            given_stripes: Stripes::default(),
            guessed_stripes: Stripes::default(),
        }
    }

    /// Whether accesses may use data sieving. A sieved write can undo another writer's bytes, so it must be asked for.
    pub fn sieves(&self, direction: IoDirection) -> bool {
        match self.sieving[direction as usize] {
            Toggle::Automatic => direction == IoDirection::Read,
            switch => switch == Toggle::Enable,
        }
    }

    pub fn stripes(&self) -> Stripes {
        self.reported_stripes.or(self.given_stripes).or(self.guessed_stripes)
    }

    /// Values that make no sense are ignored, as the standard allows.
    pub fn update(&mut self, info: &Info, ranks: usize) {
        for direction in 0..2 {
            self.buffering[direction].update(info, "collective_buffering");
            self.buffering[direction].update(info, BUFFERING[direction]);
            self.sieving[direction].update(info, SIEVING[direction]);
        }
        let number = |key, radix| usize::from_str_radix(info.get(key)?.trim(), radix).ok();
        self.buffer_size =
            number("cb_buffer_size", 10).filter(|size| BUFFER_SIZES.contains(size)).unwrap_or(self.buffer_size);
        self.aggregators = number("cb_nodes", 10).filter(|&count| count > 0).unwrap_or(self.aggregators).min(ranks);
        self.given_stripes = Stripes::new(number(STRIPING[0], 10), number(STRIPING[1], 10)).or(self.given_stripes);
        self.permissions = number("file_perm", 8).map_or(self.permissions, |bits| bits as u32 & 0o7777);
        self.sync_on_close =
            Toggle::given(info, SYNC_ON_CLOSE).map_or(self.sync_on_close, |sync| sync != Toggle::Disable);
    }

    pub fn describe(&self) -> Info {
        let switches = BUFFERING.into_iter().zip(self.buffering).chain(SIEVING.into_iter().zip(self.sieving));
        let others = [
            ("collective_buffering", (self.buffering != [Toggle::Disable; 2]).to_string()),
            ("cb_buffer_size", self.buffer_size.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
            (SYNC_ON_CLOSE, self.sync_on_close.to_string()),
        ];
        let Stripes { unit, factor } = self.stripes();
        let stripes =
            STRIPING.into_iter().zip([unit, factor]).filter_map(|(key, value)| Some((key, value?.to_string())));
        others.into_iter().chain(stripes).chain(switches.map(|(key, switch)| (key, switch.word()))).collect()
    }
}
