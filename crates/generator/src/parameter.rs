//! The vocabulary of parameters that `src/capi/mod.rs` documents, and the C type of each.

/// The kinds of handle: `X` in `MPI_X` and in `abi::Kind`.
pub const HANDLES: [&str; 11] =
    ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"];

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub shape: Shape,
}

/// What C holds in one integer or pointer.
#[derive(Clone, Debug, PartialEq)]
pub enum Element {
    Int,
    Logical,
    Index,
    Count,
    Displacement,
    Extent,
    Aint,
    Offset,
    LargeCount,
    Opaque,
    /// One of [`HANDLES`].
    Handle(&'static str),
    /// Any other type of the ABI's.
    Named(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Value(Element),
    Out(Element),
    InOut(Element),
    Array(Element),
    ArrayOut(Element),
    Ranges,
    Weights,
    WeightsOut,
    ConstAddress,
    Address,
    Text,
    TextOut,
    StatusIn,
    StatusInOut,
    /// May be `MPI_STATUS_IGNORE`.
    StatusOut,
    Statuses,
    Callback {
        name: String,
        nullable: bool,
    },
    /// A pointer, as Rust spells it.
    Raw(String),
}

/// The `T` of `outer<T>`.
fn inside<'a>(text: &'a str, outer: &str) -> Option<&'a str> {
    text.strip_prefix(outer)?.strip_prefix('<')?.strip_suffix('>')
}

/// The text without the module path at its start.
fn unqualified(text: &str) -> &str {
    let end = text.find('<').unwrap_or(text.len());
    text[..end].rfind("::").map_or(text, |at| &text[at + 2..])
}

impl Element {
    fn parse(text: &str) -> Option<Self> {
        let text = unqualified(text.trim_start_matches('&'));
        if let Some(inner) = ["Option", "Arc", "Handle"].iter().find_map(|outer| inside(text, outer)) {
            return Element::parse(inner);
        }
        let object = match text.trim_start_matches("MPI_").trim_end_matches("Meta").trim_end_matches("Handle") {
            "Window" => "Win",
            other => other,
        };
        Some(match text {
            "i32" | "usize" | "Keyval" => Element::Int,
            "bool" => Element::Logical,
            "Index" => Element::Index,
            "Count" | "SignedCount" => Element::Count,
            "Displacement" => Element::Displacement,
            "Extent" => Element::Extent,
            "Aint" => Element::Aint,
            "Offset" => Element::Offset,
            "LargeCount" => Element::LargeCount,
            "Opaque" => Element::Opaque,
            _ => match HANDLES.iter().find(|&&kind| kind == object) {
                Some(kind) => Element::Handle(kind),
                None => text.starts_with("MPI_").then(|| Element::Named(text.into()))?,
            },
        })
    }

    /// The C type, as Rust spells it, in the plain or the large-count form of a function.
    pub fn c_type(&self, large: bool) -> String {
        match (self, large) {
            (Element::Count | Element::Extent, true) | (Element::LargeCount, _) => "MPI_Count".into(),
            (Element::Displacement, true) | (Element::Extent | Element::Aint, _) => "MPI_Aint".into(),
            (Element::Int | Element::Logical | Element::Index | Element::Count | Element::Displacement, _) => {
                "c_int".into()
            }
            (Element::Offset, _) => "MPI_Offset".into(),
            (Element::Opaque, _) => "*mut c_void".into(),
            (Element::Handle(kind), _) => format!("MPI_{kind}"),
            (Element::Named(name), _) => name.clone(),
        }
    }
}

impl Shape {
    /// Reads the type of an entry point's parameter.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.starts_with('*') {
            return Some(Shape::Raw(text.replace("std::ffi::", "").replace("abi::", "")));
        }
        let text = &text.replace("abi::", "");
        let optional = inside(text, "Option");
        let required = optional.unwrap_or(text);
        if required.starts_with("MPI") && required.contains("_function") {
            return Some(Shape::Callback { name: required.into(), nullable: optional.is_some() });
        }
        let pointers = [Shape::Out, Shape::InOut, Shape::Array, Shape::ArrayOut];
        for (outer, shape) in ["Out", "InOut", "Array", "ArrayOut"].into_iter().zip(pointers) {
            if let Some(element) = inside(required, outer) {
                return Element::parse(element).map(shape);
            }
        }
        Some(match text.as_str() {
            "Ranges" => Shape::Ranges,
            "Weights" => Shape::Weights,
            "WeightsOut" => Shape::WeightsOut,
            "ConstAddress" => Shape::ConstAddress,
            "Address" => Shape::Address,
            "String" | "&CStr" => Shape::Text,
            "TextOut" => Shape::TextOut,
            "&MPI_Status" => Shape::StatusIn,
            "&mut MPI_Status" => Shape::StatusInOut,
            "Option<&mut MPI_Status>" => Shape::StatusOut,
            "Statuses" => Shape::Statuses,
            _ => Shape::Value(Element::parse(text)?),
        })
    }

    /// What it holds one or several of, if that is an element.
    pub fn element(&self) -> Option<&Element> {
        match self {
            Shape::Value(element)
            | Shape::Out(element)
            | Shape::InOut(element)
            | Shape::Array(element)
            | Shape::ArrayOut(element) => Some(element),
            _ => None,
        }
    }

    /// The C type, as Rust spells it. A callback is a pointer to its named function type.
    pub fn c_type(&self, large: bool) -> String {
        match self {
            Shape::Value(element) => element.c_type(large),
            Shape::Address | Shape::Out(Element::Opaque) => "*mut c_void".into(),
            Shape::Out(element) | Shape::InOut(element) | Shape::ArrayOut(element) => {
                format!("*mut {}", element.c_type(large))
            }
            Shape::Array(element) => format!("*const {}", element.c_type(large)),
            Shape::Ranges => "*mut [c_int; 3]".into(),
            Shape::Weights => "*const c_int".into(),
            Shape::WeightsOut => "*mut c_int".into(),
            Shape::ConstAddress => "*const c_void".into(),
            Shape::Text => "*const c_char".into(),
            Shape::TextOut => "*mut c_char".into(),
            Shape::StatusIn => "*const MPI_Status".into(),
            Shape::StatusInOut | Shape::StatusOut | Shape::Statuses => "*mut MPI_Status".into(),
            Shape::Callback { name, .. } => format!("*mut {name}"),
            Shape::Raw(text) => text.clone(),
        }
    }
}
