//! Doris's type strings, such as `map<int,array<decimal64(12,2)>>`.

use crate::error::{Error, Result, bail, error};

/// Far more than Doris allows, and little enough for a host's stack.
const MAX_DEPTH: usize = 64;

/// What a type means for the bytes that Doris reads. A text's length and a timestamp's scale mean nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Boolean,
    Integer { bytes: u8 },
    Float { bytes: u8 },
    Decimal { bytes: u8, precision: u8, scale: i8 },
    String,
    Varbinary,
    DateV1,
    DateV2,
    DateTimeV1,
    DateTimeV2,
    TimestampTz,
    TimestampNs,
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(Vec<(String, Type)>),
}

/// How the names of struct fields are spelled.
#[derive(Clone, Copy)]
pub(crate) enum FieldNames {
    Plain,
    /// As `$` and Base64.
    Encoded,
}

impl Type {
    pub(crate) fn parse(text: &str, field_names: FieldNames) -> Result<Self> {
        let mut parser = Parser { rest: text, field_names };
        let parsed = parser.any(0).and_then(|parsed| match parser.rest.trim() {
            "" => Ok(parsed),
            _ => Err(parser.expected("the end")),
        });
        parsed.map_err(|error| error.during(format_args!("the Doris type `{text}`")))
    }
}

struct Parser<'a> {
    rest: &'a str,
    field_names: FieldNames,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Type> {
        if depth > MAX_DEPTH {
            bail!(Unsupported, "it is nested more than {MAX_DEPTH} deep");
        }
        let name = self.word().to_ascii_lowercase();
        if !matches!(name.as_str(), "array" | "map" | "struct") {
            return scalar(&name, &self.arguments()?);
        }
        self.expect('<')?;
        let nested = match name.as_str() {
            "array" => Type::Array(self.any(depth + 1)?.into()),
            "map" => {
                let key = self.any(depth + 1)?;
                self.expect(',')?;
                Type::Map(key.into(), self.any(depth + 1)?.into())
            }
            _ => Type::Struct(self.list(|parser| Ok((parser.field_name()?, parser.any(depth + 1)?)))?),
        };
        self.expect('>')?;
        Ok(nested)
    }

    fn field_name(&mut self) -> Result<String> {
        let (name, rest) = self.rest.split_once(':').ok_or_else(|| self.expected("`name:type`"))?;
        let decoded = match self.field_names {
            FieldNames::Plain => Some(name.trim().into()),
            FieldNames::Encoded => crate::range::decode_name(name),
        };
        let name = decoded.ok_or_else(|| self.expected("`$` and the Base64 of a name"))?;
        self.rest = rest;
        Ok(name)
    }

    fn arguments(&mut self) -> Result<Vec<i64>> {
        if !self.skip('(') {
            return Ok(Vec::new());
        }
        let numbers = self.list(|parser| parser.word().parse().map_err(|_| parser.expected("a number")))?;
        self.expect(')')?;
        Ok(numbers)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.skip(',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A name or a number. Doris gives a text without a length the length -1.
    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        &text[..text.len() - self.rest.len()]
    }

    fn skip(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.skip(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        match self.rest {
            "" => error!(InvalidInput, "expected {what} at its end"),
            rest => error!(InvalidInput, "expected {what} at `{rest}`"),
        }
    }
}

fn scalar(name: &str, arguments: &[i64]) -> Result<Type> {
    let decimal = |bytes, precision: i64, scale: i64| Type::Decimal {
        bytes,
        precision: precision as u8,
        scale: scale as i8,
    };
    Ok(match (name, arguments) {
        ("boolean", []) => Type::Boolean,
        ("tinyint", []) => Type::Integer { bytes: 1 },
        ("smallint", []) => Type::Integer { bytes: 2 },
        ("int", []) => Type::Integer { bytes: 4 },
        ("bigint", []) => Type::Integer { bytes: 8 },
        ("largeint", []) => Type::Integer { bytes: 16 },
        ("float", []) => Type::Float { bytes: 4 },
        ("double", []) => Type::Float { bytes: 8 },
        ("decimal32" | "decimal", &[p @ 1..=9, s]) if (0..=p).contains(&s) => decimal(4, p, s),
        ("decimal64" | "decimal", &[p @ 1..=18, s]) if (0..=p).contains(&s) => decimal(8, p, s),
        ("decimal128" | "decimalv2" | "decimal", &[p @ 1..=38, s]) if (0..=p).contains(&s) => {
            decimal(16, p, s)
        }
        ("string" | "binary" | "bytes", []) | ("char" | "varchar", [] | [_]) => Type::String,
        ("varbinary", [] | [_]) => Type::Varbinary,
        ("datev1", []) => Type::DateV1,
        ("datev2" | "date", []) => Type::DateV2,
        ("datetimev1", []) => Type::DateTimeV1,
        ("datetimev2" | "datetime" | "timestamp", [] | [0..=9]) => Type::DateTimeV2,
        ("timestamptz", [] | [0..=9]) => Type::TimestampTz,
        ("timestamp_ns", []) => Type::TimestampNs,
        ("unsupported", []) => bail!(Unsupported, "Doris has no type for this column; leave it out"),
        ("ipv4" | "ipv6" | "uuid" | "variant" | "file", _) => {
            bail!(Unsupported, "no Fluss type can be read as `{name}`")
        }
        (_, []) => bail!(InvalidInput, "`{name}` is not a whole type"),
        _ => bail!(InvalidInput, "`{name}` is not a type with the arguments {arguments:?}"),
    })
}
