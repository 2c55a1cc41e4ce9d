//! The checker, for `VOLLEY_VERIFY`: finds the mistakes that a wrong program usually gets away with.
//!
//! It is an observer that goes [around](Observer::around) each [call], and reads the arguments by their names in the
//! standard. So it has a rule for each family of functions, and the rest of the library does not know of it. A [finding] goes
//! to rank 0, which prints it once ([ledger]). The ranks' checkers talk by [post].
//!
//! A correct program must get no error. So a check gives up wherever it is not certain, as between different jobs.

mod buffers;
mod call;
mod collectives;
mod files;
mod finding;
mod holds;
mod ledger;
mod listener;
mod messages;
mod operand;
mod pairing;
mod partitions;
mod post;
mod requests;
mod signature;
mod site;
mod summary;
mod windows;

use call::Call;

use crate::base::call::{Arguments, CallSite, Ending, Observer};
use crate::base::error::Result;
use crate::base::events::Event;
use crate::request::{Key, Status};

pub struct Checker;

impl Observer for Checker {
    fn around(&self, site: CallSite, arguments: Arguments, body: &dyn Fn() -> i32) -> i32 {
        if !post::is_open() {
            return body();
        }
        // SAFETY: these are the program's arguments, and the call lasts no longer than this function.
        let call = unsafe { Call::new(site, arguments, body) };
        windows::end_quiet(&call);
        collectives::meet_for_object(&call);
        let rules =
            [messages::check, requests::check, collectives::check, windows::check, files::check, partitions::check];
        let code = rules.iter().find_map(|rule| rule(&call)).unwrap_or_else(|| requests::run_other(&call, Vec::new()));
        windows::follow(&call, code);
        code
    }

    fn note(&self, event: Event) {
        if let Event::Concluded { request, source, tag } = event {
            requests::conclude(Key(request), Status { source, tag, ..Status::EMPTY });
        }
    }

    fn engine_started(&self) -> Result<()> {
        post::open()?;
        listener::start();
        summary::start();
        holds::start()
    }

    fn engine_finishes(&self) {
        holds::finish();
        post::flush();
        requests::report_pending();
        pairing::report_unreceived();
        files::finish();
        windows::finish();
        ledger::send_counts();
        post::flush();
        summary::finish();
        listener::stop();
    }

    fn job_ends(&self, ending: Ending) {
        ledger::save(matches!(ending, Ending::Abort { .. }));
    }
}
