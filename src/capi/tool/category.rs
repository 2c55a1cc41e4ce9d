//! The categories that tools show the variables in. None holds another category, or an event.

use super::performance::VARIABLES;
use super::*;
use crate::base::settings::DECLARED;

struct Category {
    name: &'static str,
    meaning: &'static str,
    /// The class of the performance variables that it holds. Without one, it holds the control variables.
    class: Option<i32>,
}

const CATEGORIES: &[Category] = &[
    Category { name: "settings", meaning: "The VOLLEY_ settings.", class: None },
    Category { name: "messages", meaning: "Counts of messages.", class: Some(abi::MPI_T_PVAR_CLASS_COUNTER) },
    Category { name: "queues", meaning: "Depths of the matching queues.", class: Some(abi::MPI_T_PVAR_CLASS_LEVEL) },
];

impl Category {
    fn cvars(&self) -> impl Iterator<Item = usize> {
        (0..DECLARED.len()).filter(|_| self.class.is_none())
    }

    fn pvars(&self) -> impl Iterator<Item = usize> {
        (0..VARIABLES.len()).filter(|&index| Some(VARIABLES[index].class) == self.class)
    }
}

/// Gives the number of categories.
pub fn MPI_T_category_get_num(num_cat: Out<usize>) -> ToolResult {
    put_count(num_cat, CATEGORIES.len())
}

/// Finds a category by its name.
pub fn MPI_T_category_get_index(name: String, cat_index: Out<usize>) -> ToolResult {
    put_index(cat_index, CATEGORIES, |category| category.name == name)
}

/// Describes a category.
pub fn MPI_T_category_get_info(
    cat_index: i32,
    name: TextOut,
    name_len: Option<InOut<usize>>,
    desc: TextOut,
    desc_len: Option<InOut<usize>>,
    num_cvars: Option<Out<usize>>,
    num_pvars: Option<Out<usize>>,
    num_categories: Option<Out<usize>>,
) -> ToolResult {
    let category = entry(CATEGORIES, cat_index)?;
    put_text(name, name_len, category.name)?;
    put_text(desc, desc_len, category.meaning)?;
    put(num_cvars, category.cvars().count())?;
    put(num_pvars, category.pvars().count())?;
    put(num_categories, 0)
}

/// Gives the number of events in a category.
pub fn MPI_T_category_get_num_events(cat_index: i32, num_events: Out<usize>) -> ToolResult {
    entry(CATEGORIES, cat_index)?;
    put(num_events, 0)
}

/// Lists the control variables in a category.
pub fn MPI_T_category_get_cvars(cat_index: i32, len: usize, indices: ArrayOut<usize>) -> ToolResult {
    valid(indices.write(entry(CATEGORIES, cat_index)?.cvars().take(len)))
}

/// Lists the performance variables in a category.
pub fn MPI_T_category_get_pvars(cat_index: i32, len: usize, indices: ArrayOut<usize>) -> ToolResult {
    valid(indices.write(entry(CATEGORIES, cat_index)?.pvars().take(len)))
}

/// Lists the events in a category.
pub fn MPI_T_category_get_events(cat_index: i32, _len: usize, _indices: ArrayOut<usize>) -> ToolResult {
    entry(CATEGORIES, cat_index).map(drop)
}

/// Lists the categories in a category.
pub fn MPI_T_category_get_categories(cat_index: i32, _len: usize, _indices: ArrayOut<usize>) -> ToolResult {
    entry(CATEGORIES, cat_index).map(drop)
}

/// Gives a number that would grow if the categories changed, which they never do.
pub fn MPI_T_category_changed(update_number: Out<usize>) -> ToolResult {
    put_count(update_number, 0)
}
