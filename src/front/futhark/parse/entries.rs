//! The headers of entry points, and the opaque types that they mention.

use super::Parser;
use crate::error::Result;
use crate::front::futhark::Notes;
use crate::front::futhark::syntax::TypeDeclaration;
use crate::ir::{Field, OpaqueForm, Payload, Port, PortType, Signature, ValueType, Variant};

impl Parser<'_> {
    pub(super) fn signature(&mut self, attributes: &[&str]) -> Result<Signature> {
        self.cursor.expect("(")?;
        let name = self.cursor.string()?.into_owned();
        self.cursor.expect(",")?;
        let params = self.braces(|parser| {
            let name = parser.cursor.word("a parameter's name")?;
            parser.after(":", |parser| parser.port(name))
        })?;
        self.cursor.expect(",")?;
        self.remarks.list_results = self.cursor.at("{");
        let results = if self.cursor.at("{") { self.braces(|parser| parser.port(""))? } else { vec![self.port("")?] };
        let documentation = if self.cursor.eat(",") { Some(self.cursor.string()?.into_owned()) } else { None };
        let attributes = attributes.iter().map(|&text| text.to_owned()).collect();
        self.remarks.notes.insert(name.clone(), Notes { attributes, documentation });
        self.cursor.expect(")")?;
        Ok(Signature { name, params, results })
    }

    fn port(&mut self, name: &str) -> Result<Port> {
        let unique = self.cursor.eat("*");
        Ok(Port { name: name.into(), ty: self.port_type()?, unique })
    }

    fn port_type(&mut self) -> Result<PortType> {
        if self.cursor.keyword("opaque") {
            return Ok(PortType::Opaque(self.cursor.string()?.into_owned()));
        }
        self.value_type().map(PortType::Plain)
    }

    fn value_type(&mut self) -> Result<ValueType> {
        let axes = std::iter::from_fn(|| self.cursor.eat("[]").then_some(())).count();
        Ok(ValueType { rank: self.rank(axes)?, elem: self.prim()? })
    }

    pub(super) fn type_declaration(&mut self) -> Result<TypeDeclaration> {
        let place = self.cursor.place();
        self.cursor.expect_keyword("type")?;
        let name = self.cursor.string()?.into_owned();
        self.cursor.expect("=")?;
        let (components, form) = if self.cursor.keyword("opaque") {
            (self.block_of(Self::value_type)?, OpaqueForm::Abstract)
        } else if self.cursor.keyword("record") {
            (Vec::new(), OpaqueForm::Record { fields: self.block_of(Self::field)? })
        } else if self.cursor.keyword("sum") {
            self.within("{", "}", Self::sum)?
        } else if self.cursor.keyword("record_array") {
            let (rank, elem) = self.array_of()?;
            (Vec::new(), OpaqueForm::Array { rank, elem, fields: self.block_of(Self::field)? })
        } else if self.cursor.keyword("array") {
            let (rank, elem) = self.array_of()?;
            (self.block_of(Self::value_type)?, OpaqueForm::Array { rank, elem, fields: Vec::new() })
        } else {
            return Err(self.cursor.expected("`opaque`, `record`, `sum`, `record_array` or `array`"));
        };
        Ok(TypeDeclaration { name, components, form, place })
    }

    fn field(&mut self) -> Result<Field> {
        Ok(Field { name: self.cursor.word("a field's name")?.into(), ty: self.after(":", Self::port_type)? })
    }

    fn sum(&mut self) -> Result<(Vec<ValueType>, OpaqueForm)> {
        let components = self.list("[", "]", Self::value_type)?;
        let mut variants = Vec::new();
        while self.cursor.eat("#") {
            let mut variant = Variant { name: self.cursor.word("a constructor's name")?.into(), payload: Vec::new() };
            while self.cursor.eat("(") {
                let ty = self.port_type()?;
                let components = self.within(",", ")", |parser| parser.numbers("[", "]"))?;
                variant.payload.push(Payload { ty, components });
            }
            variants.push(variant);
        }
        Ok((components, OpaqueForm::Sum { variants }))
    }

    fn array_of(&mut self) -> Result<(u8, String)> {
        let axes = self.cursor.number()?;
        self.cursor.expect("d")?;
        Ok((self.rank(axes)?, self.cursor.string()?.into_owned()))
    }
}
