//! How a status's text carries the frames of a waiting thread, until whoever prints it turns them into a source line.
//!
//! So a long wait reads no debug information. The `volley` command compiles this file too.

use std::fmt::Write;
use std::path::Path;

use super::places::{Frame, Resolver};
use super::rank_status::RankStatus;

const BEGIN: char = '\u{2}';
const END: char = '\u{3}';
const SEPARATOR: char = '\u{4}';

/// What stands for the place of `call`. An object is left out if it is that of the frame before.
pub fn mark(call: &str, frames: &[Frame]) -> String {
    let (mut text, mut last) = (format!("{BEGIN}{call}"), Path::new(""));
    for Frame { object, offset, version } in frames {
        let _cannot_fail = write!(text, "{SEPARATOR}{offset}");
        if std::mem::replace(&mut last, object) != object {
            let _cannot_fail = write!(text, " {version} {}", object.to_string_lossy().replace(char::is_control, "?"));
        }
    }
    format!("{text}{END}")
}

fn parse(mark: &str) -> Option<(&str, Vec<Frame>)> {
    let (mut parts, mut frame) = (mark.split(SEPARATOR), Frame::default());
    let call = parts.next()?;
    let next = |part: &str| {
        let mut fields = part.splitn(3, ' ');
        frame.offset = fields.next()?.parse().ok()?;
        if let Some((version, object)) = fields.next().zip(fields.next()) {
            (frame.version, frame.object) = (version.parse().ok()?, object.into());
        }
        Some(frame.clone())
    };
    Some((call, parts.map(next).collect::<Option<_>>()?))
}

/// Replaces each mark by its place. The statuses must be of this machine. A mark that was cut short is dropped.
pub fn resolve(mut statuses: Vec<RankStatus>, resolver: &mut Resolver) -> Vec<RankStatus> {
    for wait in statuses.iter_mut().flat_map(|status| &mut status.wait) {
        let mut parts = wait.text.split(BEGIN);
        let mut text = parts.next().unwrap_or_default().to_string();
        for (mark, rest) in parts.filter_map(|part| part.split_once(END)) {
            text.extend(parse(mark).map(|(call, frames)| resolver.clause(call, &frames)));
            text += rest;
        }
        wait.text = text;
    }
    statuses
}

#[cfg(test)]
mod tests {
    use super::super::rank_status::RankWait;
    use super::*;

    #[test]
    fn a_mark_keeps_its_frames_and_becomes_a_place() {
        let frame = |object: &str, offset| Frame { object: object.into(), offset, version: -7 };
        let frames = vec![frame("/my work/a.out", 26), frame("/my work/a.out", 2), frame("/lib/b.so", 3)];
        let mark = mark("MPI_Recv", &frames);
        assert_eq!(parse(mark.trim_matches([BEGIN, END])), Some(("MPI_Recv", frames)));
        let wait = Some(RankWait { text: format!("one{mark}\ntwo{}", &mark[..20]), ..RankWait::default() });
        let resolved = resolve(vec![RankStatus { process: 0, pid: 0, wait }], &mut Resolver(None));
        assert_eq!(resolved[0].wait.as_ref().unwrap().text, "one, at a.out+0x1a\ntwo");
    }
}
