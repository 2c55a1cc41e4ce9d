//! Which procedures a binding has for a C function, under which names, and the text of each in Fortran and in Rust.

use super::Binding;
use super::argument::{Argument, Call};
use crate::{Abi, Api, Element, Function, Parameter, Result, Returns, Shape};

/// The functions that only C has, besides the conversions of handles, by the starts of their names.
const ONLY_C: [&str; 4] = ["MPI_T_", "MPI_Status_c2f", "MPI_Status_f2c", "MPI_Status_f082c"];

/// MPI-1's functions that have successors. `mpi_f08` lacks them, and their addresses are default integers.
const SUPERSEDED: [&str; 5] = ["Attr_delete", "Attr_get", "Attr_put", "Keyval_create", "Keyval_free"];
/// Those of them that have left the standard too. They get no interface, and are there for old programs to link.
const REMOVED: [&str; 10] = [
    "Address",
    "Errhandler_create",
    "Errhandler_get",
    "Errhandler_set",
    "Type_extent",
    "Type_hindexed",
    "Type_hvector",
    "Type_lb",
    "Type_struct",
    "Type_ub",
];

/// One external procedure, which also has a `PMPI_` name.
pub struct Procedure<'a> {
    /// The name that programs call.
    pub generic: String,
    pub removed: bool,
    /// The name that profilers replace.
    specific: String,
    call: Call<'a>,
    arguments: Vec<Argument>,
}

impl<'a> Procedure<'a> {
    /// Those of `mpif.h` come first.
    pub fn of_all_bindings(api: &'a Api, abi: &'a Abi) -> Result<Vec<Self>> {
        let mut all = Self::all(api, abi, Binding::Classic)?;
        all.extend(Self::all(api, abi, Binding::F08)?);
        Ok(all)
    }

    pub fn all(api: &'a Api, abi: &'a Abi, binding: Binding) -> Result<Vec<Self>> {
        let mut procedures = Vec::new();
        for function in &api.functions {
            let (name, short) = (&function.name, &function.name["MPI_".len()..]);
            let removed = REMOVED.contains(&short);
            let old = removed || SUPERSEDED.contains(&short);
            let has = |wanted: &[Shape]| function.parameters.iter().any(|parameter| wanted.contains(&parameter.shape));
            let has_c_state = name.starts_with("MPIX_") && name.ends_with("_x");
            let in_fortran =
                function.topic != "handles" && !has_c_state && !ONLY_C.iter().any(|start| name.starts_with(start));
            let mut add = |generic: &str, suffix: &str, c_pointers| {
                let call = Call { function, abi, binding, old, c_pointers };
                let (generic, specific) = (generic.into(), format!("{name}{suffix}"));
                call.arguments().map(|arguments| procedures.push(Self { generic, removed, specific, call, arguments }))
            };
            match binding {
                Binding::Classic if in_fortran && !function.large => {
                    add(name, "", false)?;
                    if function.parameters.iter().any(|parameter| parameter.name == "baseptr") {
                        add(name, "_cptr", true)?;
                    }
                }
                Binding::F08 if in_fortran && !old => {
                    let has_descriptor = binding.has_descriptors(abi) && has(&[Shape::Address, Shape::ConstAddress]);
                    let suffix = if has_descriptor { "_f08ts" } else { "_f08" };
                    generic_name(api, function).map_or(Ok(()), |generic| add(generic, suffix, true))?;
                }
                _ => {}
            }
        }
        Ok(procedures)
    }

    fn function(&self) -> &Function {
        self.call.function
    }

    /// The types of a Fortran function's result, in Fortran and in Rust. A subroutine has none.
    fn result(&self) -> Option<(&'static str, &'static str)> {
        match &self.function().returns {
            Returns::Value(c_type) if c_type == "f64" => Some(("REAL(KIND=8)", "f64")),
            Returns::Value(_) => Some(("INTEGER(KIND=MPI_ADDRESS_KIND)", "isize")),
            _ => None,
        }
    }

    fn has_ierror(&self) -> bool {
        self.result().is_none() && self.function().name != "MPI_Pcontrol"
    }

    fn dummies(&self) -> Vec<&str> {
        let declared = self.arguments.iter().filter(|argument| argument.declaration.is_some());
        declared.map(|argument| argument.name.as_str()).chain(self.has_ierror().then_some("ierror")).collect()
    }

    /// What `mpif.h` says of it.
    pub fn external(&self) -> String {
        let names = format!("{0}, P{0}", self.specific);
        self.result().map(|(result, _)| format!("      EXTERNAL {names}\n      {result} {names}\n")).unwrap_or_default()
    }

    /// An interface for `mpif.h` that accepts any arguments, if the procedure takes a buffer. Names of one letter keep
    /// each statement on a line.
    pub fn unchecked_interface(&self) -> String {
        let declarations = || self.arguments.iter().filter_map(|argument| argument.declaration.as_ref());
        if !declarations().any(|text| text.contains("NO_ARG_CHECK")) {
            return String::new();
        }
        let letters = || ('A'..).map(String::from).take(self.dummies().len());
        // Only a first argument is ever a string, and its length must be passed.
        let strings = usize::from(self.arguments[0].has_length);
        let (all, rest) = (Vec::from_iter(letters()).join(","), Vec::from_iter(letters().skip(strings)).join(","));
        let string = "      CHARACTER(LEN=*) A\n".repeat(strings);
        format!(
            "      SUBROUTINE {}({all})\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: {rest}\n{string}      INTEGER {rest}\n      \
             END SUBROUTINE\n",
            self.specific
        )
    }

    pub fn interface(&self, prefix: &str) -> String {
        let name = format!("{prefix}{}", self.specific);
        let (form, last) = match (self.result(), self.call.binding) {
            (Some((result, _)), _) => ("function", format!("{result} :: {name}\n")),
            _ if !self.has_ierror() => ("subroutine", String::new()),
            (None, Binding::Classic) => ("subroutine", "integer :: ierror\n".into()),
            (None, Binding::F08) => ("subroutine", "integer, optional, intent(out) :: ierror\n".into()),
        };
        let declarations: String = self.arguments.iter().filter_map(|argument| argument.declaration.clone()).collect();
        format!("{form} {name}({})\nimport\n{declarations}{last}end {form}\n", self.dummies().join(", "))
    }

    /// The C function that does the work, and any argument that it takes besides the procedure's. An attribute
    /// remembers how it was set, so those calls go to the hooks that MPICH's own bindings use.
    ///
    /// A profiler for Open MPI replaces Fortran's names too, and would see each call twice if they called its C names.
    fn callee(&self) -> (String, Option<&'static str>) {
        let name = match self.function().name.as_str() {
            "MPI_Attr_get" => "MPI_Comm_get_attr",
            "MPI_Attr_put" => "MPI_Comm_set_attr",
            name => name,
        };
        match name.ends_with("et_attr") {
            true => (name.replace("MPI_", "MPII_"), Some(if self.call.old { "AS_INT" } else { "AS_ADDRESS" })),
            false if self.call.shrinks_later() => (name.replace("MPIX_", "MPII_"), None),
            false if self.adapts_callback() => (format!("adapted::{name}"), None),
            false if self.call.abi.is_open_mpi() => (format!("P{name}"), None),
            false => (name.into(), None),
        }
    }

    /// Whether it registers an operator or an error handler that would otherwise be given C's handles.
    fn adapts_callback(&self) -> bool {
        let made = [Shape::Out(Element::Handle("Op")), Shape::Out(Element::Handle("Errhandler"))];
        match &self.function().parameters[..] {
            [Parameter { shape: Shape::Callback { .. }, .. }, .., last] => {
                self.call.abi.is_open_mpi() && made.contains(&last.shape)
            }
            _ => false,
        }
    }

    /// The Rust declaration of the C function.
    pub fn import(&self) -> String {
        if self.adapts_callback() {
            return String::new();
        }
        let (callee, more) = self.callee();
        let types = self.arguments.iter().map(|argument| argument.c_type).chain(more.map(|_| "i32"));
        let parameters: String = types.map(|c_type| format!("_: {c_type}, ")).collect();
        format!("fn {callee}({parameters}) -> {};\n", self.result().map_or("i32", |(_, result)| result))
    }

    /// The name under which it is defined.
    pub fn symbol(&self) -> String {
        format!("p{}_", self.specific.to_lowercase())
    }

    /// The parameters and the body in Rust. The temporaries that the arguments make give their results back when the
    /// call is over.
    pub fn code(&self) -> (String, String) {
        let lengths = self.arguments.iter().filter(|argument| argument.has_length);
        let lengths: String = lengths.map(|argument| format!("{}_chars: usize, ", argument.name)).collect();
        let dummies: String = self.dummies().iter().map(|name| format!("r#{name}: Pointer, ")).collect();
        let (callee, more) = self.callee();
        let passed: Vec<_> = self.arguments.iter().map(|argument| argument.passed.as_str()).chain(more).collect();
        let call = format!("{callee}({})", passed.join(", "));
        let body = match self.result() {
            Some((_, result)) => format!("-> {result} {{ {call} }}"),
            None if !self.has_ierror() => format!("{{ {call}; }}"),
            None => format!("{{ let code = {call}; {} finish(ierror, code) }}", self.afterwards()),
        };
        (dummies + &lengths, body)
    }

    /// The Rust function.
    pub fn definition(&self) -> String {
        let (symbol, (parameters, body)) = (self.symbol(), self.code());
        if self.result().is_some() {
            return format!("#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {symbol}({parameters}) {body}\n");
        }
        // The stub notes the caller for the one observed C function that the body calls.
        format!(
            "unsafe extern \"C\" fn {symbol}body({parameters}) {body}
             #[unsafe(no_mangle)]
             #[unsafe(naked)]
             unsafe extern \"C\" fn {symbol}({parameters}) {{ entry::stub!({symbol}body, {symbol}body) }}\n"
        )
    }

    /// Tells the library that the callbacks just registered are Fortran's. Operators and error handlers differ
    /// from C's only in their handles.
    fn afterwards(&self) -> String {
        let parameters = &self.function().parameters;
        let registers = |role| parameters.iter().any(|parameter| parameter.name.ends_with(role));
        let made = parameters.iter().find(|parameter| matches!(parameter.shape, Shape::Out(_)));
        let declare = match made {
            Some(made) if registers("delete_fn") || registers("delete_attr_fn") => {
                format!("callback::declare_keyval::<{}>(read({}))", self.call.opaque(), made.name)
            }
            Some(made) if registers("query_fn") => format!("callback::declare_request(read({}))", made.name),
            _ => return String::new(),
        };
        format!("if code == MPI_SUCCESS {{ {declare} }}")
    }
}

/// A large-count form overloads the plain one. It has a name of its own if only callbacks tell them apart, and is left
/// out if nothing does.
fn generic_name<'a>(api: &'a Api, function: &'a Function) -> Option<&'a str> {
    let plain = function.name.strip_suffix("_c").and_then(|name| api.functions.iter().find(|plain| plain.name == name));
    let Some(plain) = plain else { return Some(&function.name) };
    let counts =
        |parameter: &Parameter| matches!(parameter.shape.element(), Some(Element::Count | Element::Displacement));
    if function.parameters.iter().any(counts) {
        Some(&plain.name)
    } else {
        (function.parameters != plain.parameters).then_some(&function.name)
    }
}
