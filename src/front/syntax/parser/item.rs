//! Items, types and patterns.

use super::{Kind, Parsed, Parser};
use crate::front::syntax::{Function, Item, ItemKind, Param, Pattern, PatternKind, Type, TypeKind};
use crate::ir::{Field, OpaqueForm, OpaqueType, Payload, Port, PortType, Signature, Space, ValueType, Variant};

impl Parser<'_> {
    pub(super) fn items(&mut self) -> Vec<Item> {
        let mut items = Vec::new();
        while !self.at_end() {
            let from = self.position;
            match self.item().and_then(|item| self.located(item)) {
                Ok(item) => items.push(item),
                Err(_) => self.recover(from, Self::at_item),
            }
        }
        items
    }

    fn item(&mut self) -> Parsed<Item> {
        let start = self.start();
        let kind = if self.eat("import") {
            ItemKind::Import(self.text()?)
        } else if self.eat("export") {
            self.export()?
        } else if self.eat("opaque") {
            ItemKind::Opaque(self.opaque()?)
        } else if matches!(self.ahead(2).text, ":" | "=") && self.eat("const") {
            let (name, ty) = (self.name()?, self.after(":", Self::ty)?);
            self.expect("=")?;
            ItemKind::Constant { name, ty, value: self.expression()? }
        } else {
            return self.function();
        };
        self.expect(";")?;
        Ok(self.node(start, kind))
    }

    fn function(&mut self) -> Parsed<Item> {
        let start = self.start();
        let (unchecked, constant, entry) = (self.eat("unchecked"), self.eat("const"), self.eat("entry"));
        let procedure = self.ahead(1).kind == Kind::Name && self.eat("proc");
        if !(procedure || self.eat("fn") || entry) {
            return self.expected("`fn`, `entry`, `proc`, `const` or `import`");
        }
        let name = self.name()?;
        let label = self.after("as", Self::text)?;
        let generics = self.after("<", |parser| parser.list(">", Self::name))?.unwrap_or_default();
        self.expect("(")?;
        let params = self.list(")", |parser| {
            let name = parser.name()?;
            parser.expect(":")?;
            Ok(Param { name, ty: parser.ty()? })
        })?;
        let result = self.after("->", Self::ty)?;
        let body = self.block()?;
        let function = Function { name, label, entry, procedure, constant, unchecked, generics, params, result, body };
        Ok(self.node(start, ItemKind::Function(Box::new(function))))
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let start = parser.start();
            let inner = |parser: &mut Self| parser.ty().map(Box::new);
            let kind = if parser.eat("(") {
                return parser.tuple(start, Self::ty, TypeKind::Tuple);
            } else if parser.eat("[") {
                let size = if parser.at("]") { None } else { Some(Box::new(parser.expression()?)) };
                parser.expect("]")?;
                TypeKind::Array { size, of: inner(parser)? }
            } else if parser.eat("*") {
                TypeKind::Unique(inner(parser)?)
            } else if parser.eat("mut") {
                TypeKind::Mut(inner(parser)?)
            } else if parser.eat("fn") {
                parser.expect("(")?;
                let params = parser.list(")", Self::ty)?;
                let result = parser.after("->", inner)?.unwrap_or_else(|| Box::new(TypeKind::Tuple(Vec::new()).into()));
                TypeKind::Function { params, result }
            } else if parser.peek().text.parse::<Space>().is_ok() {
                TypeKind::Memory { space: parser.name()?, of: inner(parser)? }
            } else if parser.peek().kind == Kind::Name {
                TypeKind::Name(parser.name()?)
            } else {
                return parser.expected("a type");
            };
            Ok(parser.node(start, kind))
        })
    }

    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        self.nested(|parser| {
            let start = parser.start();
            let pattern = if parser.eat("(") {
                parser.tuple(start, Self::pattern, PatternKind::Tuple)?
            } else {
                let name = parser.name()?;
                parser.node(start, PatternKind::Name(name))
            };
            Ok(match parser.after(":", Self::ty)? {
                Some(ty) => parser.node(start, PatternKind::Typed { pattern: Box::new(pattern), ty: Box::new(ty) }),
                None => pattern,
            })
        })
    }

    fn export(&mut self) -> Parsed<ItemKind> {
        let function = self.name()?;
        let name = self.after("as", Self::text)?.unwrap_or_else(|| function.clone());
        let params = self.parenthesised(Self::port)?;
        self.expect("->")?;
        let results = self.parenthesised(Self::port)?;
        Ok(ItemKind::Export { function, signature: Signature { name, params, results } })
    }

    fn parenthesised<T>(&mut self, parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        self.list(")", parse)
    }

    fn label(&mut self) -> Parsed<String> {
        let label = if self.peek().kind == Kind::Text { self.text()? } else { self.name()? };
        self.expect(":")?;
        Ok(label)
    }

    fn port(&mut self) -> Parsed<Port> {
        let name = if self.ahead(1).text == ":" { self.label()? } else { String::new() };
        Ok(Port { name, unique: self.eat("*"), ty: self.port_type()? })
    }

    fn port_type(&mut self) -> Parsed<PortType> {
        if self.peek().kind == Kind::Text {
            self.text().map(PortType::Opaque)
        } else {
            self.value_type().map(PortType::Plain)
        }
    }

    fn value_type(&mut self) -> Parsed<ValueType> {
        let mut rank = 0;
        while rank < u8::MAX && self.eat("[") {
            self.expect("]")?;
            rank += 1;
        }
        let Ok(elem) = self.peek().text.parse() else { return self.expected("a scalar type") };
        self.advance();
        Ok(ValueType { elem, rank })
    }

    fn opaque(&mut self) -> Parsed<OpaqueType> {
        let name = self.text()?;
        self.expect("=")?;
        let components = self.parenthesised(Self::value_type)?;
        let fields = |parser: &mut Self| {
            parser.parenthesised(|parser| Ok(Field { name: parser.label()?, ty: parser.port_type()? }))
        };
        let form = if self.eat("record") {
            OpaqueForm::Record { fields: fields(self)? }
        } else if self.eat("sum") {
            let variant = |parser: &mut Self| {
                Ok(Variant { name: parser.label()?, payload: parser.parenthesised(Self::payload)? })
            };
            OpaqueForm::Sum { variants: self.parenthesised(variant)? }
        } else if self.eat("array") {
            OpaqueForm::Array { rank: self.count()?, elem: self.text()?, fields: fields(self)? }
        } else {
            OpaqueForm::Abstract
        };
        Ok(OpaqueType { name, components, form })
    }

    fn payload(&mut self) -> Parsed<Payload> {
        let ty = self.port_type()?;
        self.expect("in")?;
        Ok(Payload { ty, components: self.parenthesised(Self::count)? })
    }
}
