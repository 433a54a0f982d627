//! A node in JSON: an object with one key that names its kind, and perhaps `at`. Names, numbers and booleans can also
//! stand bare.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::outline::{Key, span_in};
use crate::front::syntax::{ExprKind, ItemKind, Node, PatternKind, Place, Span, StatementKind, TypeKind};

thread_local! {
    /// The address and length of the document being read, since a derived `Deserialize` passes no context down.
    static DOCUMENT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Runs a reader of this document, so that the nodes it makes get spans.
pub fn within<T>(text: &str, read: impl FnOnce() -> T) -> T {
    DOCUMENT.set((text.as_ptr().addr(), text.len()));
    let result = read();
    DOCUMENT.take();
    result
}

fn span_of(string: &str) -> Span {
    span_in(DOCUMENT.get(), string).unwrap_or_default()
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Bare<'a> {
    Name(&'a str),
    Integer(i64),
    Bool(bool),
    #[serde(skip)]
    Number(String),
}

pub trait Kind: Sized {
    const WHAT: &str;
    /// The JSON types that can stand bare, with what they mean.
    const BARE: &[(&str, &str)] = &[];

    fn from_bare(_: Bare) -> Option<Self> {
        None
    }

    fn bare(&self) -> Option<Bare<'_>> {
        None
    }
}

impl Kind for ItemKind {
    const WHAT: &str = "an item";
}

impl Kind for StatementKind {
    const WHAT: &str = "a statement";
}

macro_rules! named_kind {
    ($kind:ident, $what:literal) => {
        impl Kind for $kind {
            const WHAT: &str = $what;
            const BARE: &[(&str, &str)] = &[("string", "A name.")];

            fn from_bare(bare: Bare) -> Option<Self> {
                if let Bare::Name(name) = bare { Some(Self::Name(name.into())) } else { None }
            }

            fn bare(&self) -> Option<Bare<'_>> {
                if let Self::Name(name) = self { Some(Bare::Name(name)) } else { None }
            }
        }
    };
}

named_kind!(TypeKind, "a type");
named_kind!(PatternKind, "a pattern");

impl Kind for ExprKind {
    const WHAT: &str = "an expression";
    const BARE: &[(&str, &str)] = &[
        ("string", "A name."),
        ("number", "A number that takes its type from its context."),
        ("boolean", "A `bool`."),
    ];

    fn from_bare(bare: Bare) -> Option<Self> {
        Some(match bare {
            Bare::Name(name) => Self::Name(name.into()),
            Bare::Integer(value) => Self::Number(value.to_string()),
            Bare::Number(text) => Self::Number(text),
            Bare::Bool(value) => Self::Bool(value),
        })
    }

    fn bare(&self) -> Option<Bare<'_>> {
        match self {
            Self::Name(name) => Some(Bare::Name(name)),
            Self::Bool(value) => Some(Bare::Bool(*value)),
            // Larger integers stay text, since many readers of JSON would round them.
            Self::Number(text) if text != "-0" => {
                text.parse().ok().filter(|value: &i64| value.unsigned_abs() < 1 << 53).map(Bare::Integer)
            }
            _ => None,
        }
    }
}

impl<K: Kind + Serialize> Serialize for Node<K> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Located<'a, K> {
            #[serde(flatten)]
            kind: &'a K,
            at: &'a Place,
        }
        match (&self.at, self.kind.bare()) {
            (Some(at), _) => Located { kind: &self.kind, at }.serialize(serializer),
            (None, Some(bare)) => bare.serialize(serializer),
            (None, None) => self.kind.serialize(serializer),
        }
    }
}

impl<'de, K: Kind + DeserializeOwned> Deserialize<'de> for Node<K> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor(PhantomData))
    }
}

struct NodeVisitor<K>(PhantomData<K>);

impl<K: Kind> NodeVisitor<K> {
    fn bare<E: de::Error>(bare: Bare, found: Unexpected) -> Result<Node<K>, E> {
        K::from_bare(bare).map(Node::from).ok_or_else(|| E::invalid_type(found, &K::WHAT))
    }
}

impl<'de, K: Kind + DeserializeOwned> Visitor<'de> for NodeVisitor<K> {
    type Value = Node<K>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(K::WHAT)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node<K>, E> {
        Self::bare(Bare::Bool(value), Unexpected::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node<K>, E> {
        Self::bare(Bare::Integer(value), Unexpected::Signed(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node<K>, E> {
        Self::bare(Bare::Number(value.to_string()), Unexpected::Unsigned(value))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node<K>, E> {
        Self::bare(Bare::Number(format!("{value:?}")), Unexpected::Float(value))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Node<K>, E> {
        Ok(Node { span: span_of(name), ..Self::bare(Bare::Name(name), Unexpected::Str(name))? })
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Node<K>, A::Error> {
        let mut entries = Entries { entries, span: Span::default(), at: None };
        let kind = K::deserialize(MapAccessDeserializer::new(&mut entries))?;
        match entries.next_key::<String>()? {
            Some(key) => {
                Err(de::Error::custom(format!("unknown field `{key}`: {} has one kind, and perhaps `at`", K::WHAT)))
            }
            None => Ok(Node { kind, span: entries.span, at: entries.at }),
        }
    }
}

/// The entries of a node, with `at` taken out.
struct Entries<A> {
    entries: A,
    span: Span,
    at: Option<Box<Place>>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        while let Some(Key(key)) = self.entries.next_key()? {
            if key != "at" {
                self.span = span_of(&key);
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            self.at = self.entries.next_value()?;
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.entries.next_value_seed(seed)
    }
}

impl<K: Kind + JsonSchema> JsonSchema for Node<K> {
    fn schema_name() -> Cow<'static, str> {
        K::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let at = generator.subschema_for::<Option<Place>>().to_value();
        let mut schema = K::json_schema(generator);
        let kinds = schema.get_mut("oneOf").and_then(Value::as_array_mut).expect("a kind is an enum");
        kinds.iter_mut().for_each(|kind| kind["properties"]["at"] = at.clone());
        kinds.extend(K::BARE.iter().map(|(ty, description)| json!({"type": ty, "description": description})));
        schema
    }
}
