//! The geometry of a type map, which is its layout and its bounds, and the four operations that every constructor is
//! made of. Each answers `None` if a size or a displacement overflows.

use super::{Kind, Layout, Predefined};

#[derive(Clone, Copy, Debug)]
struct Bound {
    at: isize,
    /// Set by a marker or by resizing. Such a bound overrules those that follow from the data.
    explicit: bool,
}

impl Bound {
    fn shift(self, by: isize) -> Option<Bound> {
        Some(Bound { at: self.at.checked_add(by)?, ..self })
    }

    fn merge(self, other: Bound, outermost: fn(isize, isize) -> isize) -> Bound {
        match (self.explicit, other.explicit) {
            (true, false) => self,
            (false, true) => other,
            (explicit, _) => Bound { at: outermost(self.at, other.at), explicit },
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Form {
    pub layout: Layout,
    /// The lower and the upper one. None for an empty type map.
    bounds: Option<(Bound, Bound)>,
}

impl Form {
    /// `size` adjacent bytes.
    pub fn run(size: usize) -> Form {
        let bound = |at| Bound { at, explicit: false };
        Form { layout: Layout::run(size), bounds: Some((bound(0), bound(size as isize))) }
    }

    pub fn of(named: Predefined) -> Option<Form> {
        match named.kind() {
            Kind::Marker => {
                let bound = |marker| Bound { at: 0, explicit: named == marker };
                Some(Form { layout: Layout::default(), bounds: Some((bound(Predefined::Lb), bound(Predefined::Ub))) })
            }
            Kind::Pair(value, index) => {
                let offset = value.size().next_multiple_of(index.alignment());
                let fields = [Some(Form::run(value.size())), Form::run(index.size()).shift(offset as isize)];
                Form::concatenate(fields)?.pad(named.alignment())
            }
            _ => Some(Form::run(named.size())),
        }
    }

    pub fn lb(&self) -> isize {
        self.bounds.map_or(0, |(lower, _)| lower.at)
    }

    pub fn extent(&self) -> Option<isize> {
        self.bounds.map_or(Some(0), |(lower, upper)| upper.at.checked_sub(lower.at))
    }

    pub fn shift(self, by: isize) -> Option<Form> {
        Some(Form { bounds: self.moved_bounds(by, by)?, layout: self.layout.shift(by)? })
    }

    fn moved_bounds(&self, lower_by: isize, upper_by: isize) -> Option<Option<(Bound, Bound)>> {
        let Some((lower, upper)) = self.bounds else { return Some(None) };
        Some(Some((lower.shift(lower_by)?, upper.shift(upper_by)?)))
    }

    /// `count` copies, `stride` bytes apart.
    pub fn repeat(&self, count: usize, stride: isize) -> Option<Form> {
        if count == 0 {
            return Some(Form::default());
        }
        let last = stride.checked_mul(count as isize - 1)?;
        Some(Form { layout: self.layout.repeat(count, stride)?, bounds: self.moved_bounds(last.min(0), last.max(0))? })
    }

    /// `count` copies, an extent apart.
    pub fn array(&self, count: usize) -> Option<Form> {
        self.repeat(count, self.extent()?)
    }

    pub fn concatenate(forms: impl IntoIterator<Item = Option<Form>>) -> Option<Form> {
        let (mut bounds, mut overflowed) = (None::<(Bound, Bound)>, false);
        let layout = Layout::concatenate(forms.into_iter().map_while(|form| {
            overflowed |= form.is_none();
            let form = form?;
            bounds = match (bounds, form.bounds) {
                (Some(old), Some(new)) => Some((old.0.merge(new.0, isize::min), old.1.merge(new.1, isize::max))),
                (old, new) => old.or(new),
            };
            Some(form.layout)
        }))?;
        (!overflowed).then_some(Form { layout, bounds })
    }

    pub fn resize(self, lb: isize, extent: isize) -> Option<Form> {
        let lower = Bound { at: lb, explicit: true };
        Some(Form { bounds: Some((lower, lower.shift(extent)?)), ..self })
    }

    /// Rounds the extent up as a C compiler would a struct's size, unless the upper bound is explicit.
    pub fn pad(self, alignment: usize) -> Option<Form> {
        let explicit = self.bounds.is_some_and(|(_, upper)| upper.explicit);
        let padding = if explicit { 0 } else { self.extent()?.wrapping_neg().rem_euclid(alignment as isize) };
        Some(Form { bounds: self.moved_bounds(0, padding)?, ..self })
    }
}
