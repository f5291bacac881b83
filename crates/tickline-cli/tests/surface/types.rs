//! Generates the types that Python and the report's scripts have for results, from those in Rust.

use std::{env, fs};

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};
use tickline_analysis::summary::Summary;
use tickline_analysis::{Command, Commands};
use tickline_query::export::Written;
use tickline_query::html::Page;

use super::ROOT;

const NOTICE: &str = "This file is generated from the types in Rust; see surface/README.md.";

struct Types(SchemaGenerator);

impl Commands for Types {
    fn add<C: Command>(&mut self) {
        self.0.subschema_for::<C::Output>();
    }
}

impl Types {
    fn new() -> Self {
        Self(SchemaSettings::default().for_serialize().into_generator())
    }
}

struct Field<'a> {
    key: &'a str,
    schema: &'a Value,
    is_always_there: bool,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Those of a flattened enum are there only in some rows.
fn fields(object: &Value) -> Vec<Field<'_>> {
    let own = object["properties"].as_object().into_iter().flatten().map(|(key, schema)| Field {
        key,
        schema,
        is_always_there: list(&object["required"]).contains(&key.as_str().into()),
    });
    let of_variants = list(&object["anyOf"]).iter().flat_map(fields);
    own.chain(of_variants.map(|field| Field { is_always_there: false, ..field })).collect()
}

/// The types that a value may have, each with the schema that tells more of it.
fn alternatives(schema: &Value) -> Vec<(&str, &Value)> {
    if let Some(path) = schema["$ref"].as_str() {
        return vec![(path.rsplit('/').next().unwrap(), schema)];
    }
    let kinds =
        schema["type"].as_str().into_iter().chain(list(&schema["type"]).iter().filter_map(Value::as_str));
    kinds.map(|kind| (kind, schema)).chain(list(&schema["anyOf"]).iter().flat_map(alternatives)).collect()
}

fn python_type(schema: &Value, all: &Map<String, Value>) -> String {
    let one = |(kind, schema): (&str, &Value)| match kind {
        "boolean" => "bool".into(),
        "integer" => "int".into(),
        "number" => "float".into(),
        "null" => "None".into(),
        "array" if schema["items"]["$ref"].is_string() => {
            format!("Rows[{}]", python_type(&schema["items"], all))
        }
        "array" => format!("list[{}]", python_type(&schema["items"], all)),
        name if all.get(name).is_some_and(|named| named["type"] == "object") => name.to_owned(),
        _ => "str".into(),
    };
    Vec::from_iter(alternatives(schema).into_iter().map(one)).join(" | ")
}

fn python_class(name: &str, object: &Value, all: &Map<String, Value>) -> String {
    let (main, about) = (object["main"].as_str(), object["description"].as_str().unwrap());
    let base = object["base"].as_str().or(main.and(Some("Tables"))).unwrap_or("Record");
    let about = about.to_owned() + &main.map_or(String::new(), |key| format!(" The main rows are `{key}`."));
    let (mut body, mut properties) =
        (main.map_or(String::new(), |key| format!("    _main = {key:?}\n")), String::new());
    for Field { key, schema, is_always_there } in fields(object) {
        let kind = python_type(schema, all);
        match key {
            "async" | "class" => {
                let alias = if key == "async" { "is_async" } else { "class_" };
                properties += &format!(
                    "\n    @property\n    def {alias}(self) -> {kind}:\n        \"\"\"The key `{key}`.\"\"\"\n        \
                     return {kind}(getattr(self, {key:?}))\n"
                );
            }
            _ if is_always_there => body += &format!("    {key}: {kind}\n"),
            _ => body += &format!("    {key}: {} | None = None\n", kind.trim_end_matches(" | None")),
        }
    }
    format!("\n\nclass {name}({base}):\n    \"\"\"{about}\"\"\"\n\n{body}{properties}")
}

/// `name` follows the classes that its annotations use.
fn add_in_order<'a>(name: &'a str, all: &'a Map<String, Value>, ordered: &mut Vec<&'a str>) {
    if all.get(name).is_some_and(|named| named["type"] == "object") && !ordered.contains(&name) {
        add_in_order(all[name]["base"].as_str().unwrap_or_default(), all, ordered);
        for field in fields(&all[name]) {
            for (used, _) in
                alternatives(field.schema).into_iter().chain(alternatives(&field.schema["items"]))
            {
                add_in_order(used, all, ordered);
            }
        }
        ordered.push(name);
    }
}

fn typescript_type(schema: &Value) -> String {
    // The variants that have no comment share one list.
    let variants = list(&schema["oneOf"]).iter();
    let words = variants.flat_map(|of| list(&of["enum"]).iter().chain(of.get("const"))).map(Value::to_string);
    let one = |(kind, schema): (&str, &Value)| match (kind, list(&schema["prefixItems"])) {
        ("integer", _) => "number".into(),
        ("array", []) if schema["maxItems"] == 2 => format!("[{0}, {0}]", typescript_type(&schema["items"])),
        ("array", []) => format!("Array<{}>", typescript_type(&schema["items"])),
        ("array", items) => format!("[{}]", Vec::from_iter(items.iter().map(typescript_type)).join(", ")),
        (name, _) => name.to_owned(),
    };
    Vec::from_iter(words.chain(alternatives(schema).into_iter().map(one))).join(" | ")
}

fn typescript_declaration((name, schema): (&String, &Value)) -> String {
    if schema["type"] != "object" {
        return format!("\ntype {name} = {};\n", typescript_type(schema));
    }
    let field = |Field { key, schema, is_always_there }| match is_always_there {
        true => format!("  {key}: {};\n", typescript_type(schema)),
        false => format!("  {key}?: {};\n", typescript_type(schema).trim_end_matches(" | null")),
    };
    format!("\ninterface {name} {{\n{}}}\n", String::from_iter(fields(schema).into_iter().map(field)))
}

fn compare(path: &str, generated: &str) {
    let whole = format!("{ROOT}/{path}");
    if env::var_os("UPDATE_SURFACE").is_some() {
        fs::write(&whole, generated).unwrap();
    }
    assert!(fs::read_to_string(whole).unwrap() == generated, "{path} is out of date; see surface/README.md");
}

#[test]
fn pythons_result_types_are_current() {
    let mut types = Types::new();
    types.0.subschema_for::<Summary>();
    tickline_analysis::list(&mut types);
    types.0.subschema_for::<Written<'_>>();
    let (all, mut ordered) = (types.0.definitions(), Vec::new());
    all.keys().for_each(|name| add_in_order(name, all, &mut ordered));
    let classes = String::from_iter(ordered.iter().map(|name| python_class(name, &all[*name], all)));
    ordered.push("Rows");
    ordered.sort_unstable();
    let names = String::from_iter(ordered.iter().map(|name| format!("    {name:?},\n")));
    let head = format!(
        "\"\"\"What the functions that read traces return.\n\n\
         The attributes are the keys of the commands' JSON, which the manual explains. Times are seconds. An attribute\n\
         that is None here is one that only some rows have.\n\"\"\"\n\n# {NOTICE}\n# ruff: noqa: E501\n\n\
         from ._rows import Record, Result, Rows, Tables\n\n__all__ = [\n{names}]\n"
    );
    compare("python/tickline/results.py", &(head + &classes));
}

#[test]
fn the_reports_types_are_current() {
    let mut types = Types::new();
    types.0.subschema_for::<Page<'_>>();
    let declarations = String::from_iter(types.0.definitions().iter().map(typescript_declaration));
    compare("crates/tickline-query/src/html/page/data.d.ts", &format!("// {NOTICE}\n{declarations}"));
}
