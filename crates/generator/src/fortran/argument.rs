//! How Fortran declares each kind of parameter, and the Rust expression that turns it into C's argument.
//!
//! The expressions call `crates/fortran`, and every dummy argument is a `Pointer` there.

use super::Binding;
use crate::{Abi, Element, Function, Parameter, Result, Shape};

/// A C function, as one procedure calls it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub function: &'a Function,
    pub abi: &'a Abi,
    pub binding: Binding,
    /// Whether addresses and attributes are default integers.
    pub old: bool,
    /// Whether the address of memory comes back as a `TYPE(C_PTR)`.
    pub c_pointers: bool,
}

pub struct Argument {
    pub name: String,
    /// Fortran's statements. None if only C has the parameter.
    pub declaration: Option<String>,
    /// Whether a string's length follows the other arguments.
    pub has_length: bool,
    pub passed: String,
    pub c_type: &'static str,
}

/// Whether C has other values for this kind of handle than Fortran.
pub fn is_converted(abi: &Abi, kind: &str) -> bool {
    kind == "File" || abi.is_open_mpi()
}

/// The C functions that convert a kind of handle to C's, and back.
pub fn conversions(kind: &str) -> [String; 2] {
    ["f2c", "c2f"].map(|way| format!("PMPI_{}_{way}", kind.replace("Datatype", "Type")))
}

impl Call<'_> {
    pub fn arguments(&self) -> Result<Vec<Argument>> {
        let parameters = &self.function.parameters;
        let argument = |(at, Parameter { name, shape }): (usize, &Parameter)| {
            let name = name.trim_start_matches("r#");
            let before_text = parameters.get(at + 1).is_some_and(|next| next.shape == Shape::TextOut);
            let command_line = matches!(name, "argc" | "argv") && !self.function.name.contains("spawn");
            let c_type = if let Shape::Value(element) = shape { self.rust_type(element) } else { "Pointer" };
            let (declaration, passed) = match shape {
                _ if command_line => (None, "0 as _".into()),
                Shape::Raw(_) if self.function.topic != "dynamic" => {
                    return Err(format!("{}: Fortran needs a rule for {name}", self.function.name).into());
                }
                _ => (Some(self.declaration(name, shape)), self.passed(name, shape, before_text)?),
            };
            let has_length = declaration.as_ref().is_some_and(|text| text.starts_with("character"));
            Ok(Argument { name: name.into(), declaration, has_length, passed, c_type })
        };
        parameters.iter().enumerate().map(argument).collect()
    }

    /// Whether the call makes its communicator after it has returned, and so too late to have the handle converted.
    pub fn shrinks_later(&self) -> bool {
        self.abi.is_open_mpi() && self.function.name == "MPIX_Comm_ishrink"
    }

    /// The Rust type of Fortran's attributes and extra states.
    pub fn opaque(&self) -> &'static str {
        if self.old { "i32" } else { "isize" }
    }

    fn rust_type(&self, element: &Element) -> &'static str {
        match element.c_type(self.function.large).as_str() {
            "MPI_Count" | "MPI_Offset" => "i64",
            "MPI_Aint" | "*mut c_void" => "isize",
            _ if matches!(element, Element::Handle(kind) if is_converted(self.abi, kind)) => "isize",
            _ => "i32",
        }
    }

    fn fortran_type(&self, element: &Element) -> String {
        match (element, element.c_type(self.function.large).as_str()) {
            (Element::Logical, _) => "logical".into(),
            (Element::Handle(kind), _) if self.binding == Binding::F08 => format!("type(MPI_{kind})"),
            (_, "MPI_Count") => "integer(kind=MPI_COUNT_KIND)".into(),
            (_, "MPI_Offset") => "integer(kind=MPI_OFFSET_KIND)".into(),
            (_, "MPI_Aint" | "*mut c_void") if !self.old => "integer(kind=MPI_ADDRESS_KIND)".into(),
            _ => "integer".into(),
        }
    }

    /// Whether MPI may use a buffer, or its address, after the call has returned.
    fn keeps_buffers(&self) -> bool {
        let lasting = |parameter: &Parameter| match &parameter.shape {
            Shape::Value(element) => *element == Element::Handle("Win"),
            Shape::Out(element) => matches!(element, Element::Handle("Request" | "Win")),
            _ => false,
        };
        let words = ["_begin", "_end", "attach", "_address", "Free_mem"];
        self.function.parameters.iter().any(lasting) || words.iter().any(|word| self.function.name.contains(word))
    }

    fn declaration(&self, name: &str, shape: &Shape) -> String {
        let f08 = self.binding == Binding::F08;
        // The standard gives the older module no intents, and programs pass what a result's intent would forbid.
        let (input, output, both) =
            (", intent(in)", if f08 { ", intent(out)" } else { "" }, if f08 { ", intent(inout)" } else { "" });
        let (status, one, many) = if f08 {
            ("type(MPI_Status)", "", "(*)")
        } else {
            ("integer", "(MPI_STATUS_SIZE)", "(MPI_STATUS_SIZE, *)")
        };
        let text = "character(len=*)";
        let (of_type, attributes, bounds): (&str, _, _) = match shape {
            Shape::Out(Element::Opaque) if name != "attribute_val" && self.c_pointers => ("type(c_ptr)", output, ""),
            Shape::Out(Element::Opaque) if name == "buffer_addr" => return self.choice(name, ""),
            Shape::Address => return self.choice(name, ""),
            Shape::ConstAddress => return self.choice(name, if name == "location" { "" } else { input }),
            Shape::Value(Element::Opaque) if self.shares_state() => {
                (&self.fortran_type(&Element::Opaque), ", target", "")
            }
            Shape::Array(Element::Named(named)) if named == "MPI_F08_status" => ("type(MPI_Status)", input, ""),
            Shape::ArrayOut(Element::Named(named)) if named == "MPI_F08_status" => ("type(MPI_Status)", output, ""),
            Shape::Value(element) => (&self.fortran_type(element), input, ""),
            Shape::Out(element) => (&self.fortran_type(element), output, ""),
            Shape::InOut(element) => (&self.fortran_type(element), both, ""),
            Shape::Array(element) => (&self.fortran_type(element), input, "(*)"),
            Shape::ArrayOut(element) => (&self.fortran_type(element), both, "(*)"),
            Shape::Ranges => ("integer", input, "(3, *)"),
            Shape::Weights => ("integer", input, "(*)"),
            Shape::WeightsOut => ("integer", "", "(*)"),
            Shape::Text => (text, input, ""),
            Shape::TextOut => (text, output, ""),
            Shape::StatusIn => (status, input, one),
            Shape::StatusInOut => (status, both, one),
            Shape::StatusOut => (status, "", one),
            Shape::Statuses => (status, "", many),
            Shape::Callback { name: interface, .. } if f08 => (&format!("procedure({interface})"), "", ""),
            Shape::Callback { .. } => ("external", "", ""),
            Shape::Raw(_) if name == "array_of_argv" => (text, input, "(count, *)"),
            Shape::Raw(_) => (text, input, if matches!(name, "argv" | "array_of_commands") { "(*)" } else { "" }),
        };
        // The optimizer must expect these to change when the request completes.
        let is_set_later = matches!(
            (self.function.name.as_str(), name),
            ("MPIX_Comm_iagree", "flag") | ("MPIX_Comm_ishrink", "newcomm")
        );
        let target = if is_set_later { ", target" } else { "" };
        format!("{of_type}{attributes}{target} :: {name}{bounds}\n")
    }

    /// A buffer of any type and rank. As a target, it is one that the optimizer expects later calls to change.
    fn choice(&self, name: &str, intent: &str) -> String {
        let kept = |attributes| if self.keeps_buffers() { attributes } else { "" };
        match self.binding.has_descriptors(self.abi) {
            true => format!("type(*){intent}{} :: {name}(..)\n", kept(", asynchronous, target")),
            false => {
                format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\ntype(*){intent}{} :: {name}(*)\n", kept(", target"))
            }
        }
    }

    /// The callbacks of a generalized request work on the program's own variable. Those of a key get a copy, since a
    /// key often outlives the procedure that made it.
    fn shares_state(&self) -> bool {
        self.function.name == "MPI_Grequest_start"
    }

    /// C gets functions that call the program's subroutines, and those as its extra state.
    fn for_datarep(&self, name: &str) -> String {
        let count = self.rust_type(&Element::Count);
        match name {
            "read_conversion_fn" => format!("datarep::conversion::<{count}, {{ datarep::READ }}>({name})"),
            "write_conversion_fn" => format!("datarep::conversion::<{count}, {{ datarep::WRITE }}>({name})"),
            "dtype_file_extent_fn" => "datarep::extent()".into(),
            _ => format!("datarep::state([read_conversion_fn, write_conversion_fn], dtype_file_extent_fn, {name})"),
        }
    }

    /// The strings and hints of a spawn, which only the root has to give.
    fn for_spawn(&self, name: &str) -> Option<String> {
        let count = "spawn::at_root(root, comm, count)";
        Some(match name {
            "argv" => "spawn::arguments(argv, argv_chars, spawn::is_root(root, comm)).pass()".into(),
            "array_of_commands" => format!("spawn::commands({name}, {name}_chars, {count}).pass()"),
            "array_of_argv" => format!("spawn::argument_lists({name}, {name}_chars, {count}).pass()"),
            "array_of_errcodes" => format!("convert::errcodes({name})"),
            _ => return None,
        })
    }

    /// What is passed for a parameter that holds handles, if they must be converted.
    fn converted_handles(&self, name: &str, shape: &Shape) -> Result<Option<String>> {
        let Some(Element::Handle(kind)) = shape.element() else { return Ok(None) };
        if !is_converted(self.abi, kind) {
            return Ok(None);
        }
        let [to_c, to_fortran] = conversions(kind);
        Ok(Some(match shape {
            Shape::Value(_) => format!("{to_c}(read(r#{name}))"),
            Shape::Out(_) => format!("handle::result(r#{name}, {to_fortran}).pass()"),
            Shape::InOut(_) => format!("handle::updated(r#{name}, {to_c}, {to_fortran}).pass()"),
            Shape::Array(_) => format!("handle_array::input({name}, {}, {to_c}).as_ptr() as _", self.length_of(name)?),
            _ if *kind == "Request" => {
                format!("handle_array::requests({name}, {}, {to_c}).pass()", self.length_of(name)?)
            }
            _ => format!("handle_array::results({name}, {}, {to_fortran}).pass()", self.length_of(name)?),
        }))
    }

    /// An expression for the number of handles in an array.
    fn length_of(&self, array: &str) -> Result<String> {
        let neighbours = self.function.name.contains("eighbor");
        let count = match array {
            "sendtypes" => return Ok(format!("handle_array::sendtypes(comm, {neighbours}, sendbuf)")),
            "recvtypes" => return Ok(format!("handle_array::recvtypes(comm, {neighbours})")),
            "array_of_info" => return Ok("spawn::at_root(root, comm, count)".into()),
            "array_of_datatypes" => ["max_datatypes"].as_slice(),
            _ => &["count", "incount"],
        };
        match self.function.parameters.iter().find(|parameter| count.contains(&parameter.name.as_str())) {
            Some(Parameter { name, shape: Shape::Value(element) }) => {
                Ok(format!("read::<{}>({name}).max(0) as usize", self.rust_type(element)))
            }
            _ => Err(format!("{}: Fortran needs a rule for the length of {array}", self.function.name).into()),
        }
    }

    fn passed(&self, name: &str, shape: &Shape, before_text: bool) -> Result<String> {
        if name == "newcomm" && self.shrinks_later() {
            return Ok(name.into());
        }
        if let Some(converted) = self.converted_handles(name, shape)?.or_else(|| self.for_spawn(name)) {
            return Ok(converted);
        }
        let (dummy, f08) = (format!("r#{name}"), self.binding == Binding::F08);
        let descriptors = self.binding.has_descriptors(self.abi);
        Ok(match shape {
            Shape::Callback { .. } | Shape::Value(_) if self.function.name.contains("_datarep") => {
                self.for_datarep(name)
            }
            Shape::Value(Element::Opaque) if self.shares_state() => format!("{dummy} as isize"),
            Shape::Value(Element::Aint | Element::Opaque) if self.old => format!("read::<i32>({dummy}) as isize"),
            Shape::Value(_) => format!("read({dummy})"),
            Shape::Out(Element::Opaque) if name == "buffer_addr" => format!("convert::detached({dummy}, {f08}).pass()"),
            Shape::Out(Element::Aint | Element::Opaque) if self.old => format!("convert::narrowed({dummy}).pass()"),
            Shape::Array(Element::Aint) if self.old => format!("convert::widened({dummy}, read(count)).as_ptr() as _"),
            Shape::Out(Element::Index) => format!("convert::index({dummy}).pass()"),
            Shape::ArrayOut(Element::Index) => format!("convert::indices({dummy}, outcount).pass()"),
            Shape::InOut(Element::Int) if before_text => format!("text::capacity({dummy}).pass()"),
            Shape::Weights | Shape::WeightsOut => format!("convert::weights({dummy})"),
            Shape::StatusIn | Shape::StatusInOut | Shape::StatusOut | Shape::Statuses => {
                format!("convert::status({dummy})")
            }
            Shape::Address | Shape::ConstAddress if !descriptors => format!("convert::buffer({dummy})"),
            Shape::Address | Shape::ConstAddress if name == "location" => format!("descriptor::first({dummy})"),
            Shape::Address | Shape::ConstAddress => format!("descriptor::buffer({dummy}, &mut MaybeUninit::uninit())"),
            Shape::Text | Shape::Raw(_) => {
                let indented = self.function.name.ends_with("_set_name") || name == "string";
                format!("text::input({dummy}, {name}_chars, {indented}).as_ptr() as _")
            }
            Shape::TextOut => format!("text::result({dummy}, {name}_chars).pass()"),
            _ => dummy,
        })
    }
}
