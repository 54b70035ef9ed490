//! Checks a condition against a table's columns, and turns it into a [`Test`].

use arrow::datatypes::{DataType, TimeUnit};

use super::like::Pattern;
use super::literal::{is_of_type, own_type, place};
use super::pair::Common;
use super::values::{Place, ValueSet};
use super::{FilterColumn, FilterSchema, Operand, Test};
use crate::columns::{positions, spelled_as_in};
use crate::error::{Error, Result, bail, error};
use crate::sql::{Comparison, Expr, Literal, with_stack};

/// `BETWEEN` and `IN` repeat their operand, so nesting them multiplies the work.
const MAX_STEPS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Literals {
    AtTheirWord,
    /// What may be a stripped cast is refused, and so is what Doris may mean otherwise than SQL does.
    Distrusted,
}

pub(super) struct Binder<'a> {
    table: &'a FilterSchema,
    distrusts: bool,
    pub(super) columns: Vec<FilterColumn>,
    steps: usize,
}

impl<'a> Binder<'a> {
    pub(super) fn new(table: &'a FilterSchema, literals: Literals) -> Self {
        Self { table, distrusts: literals == Literals::Distrusted, columns: Vec::new(), steps: 0 }
    }

    /// Fails with `InvalidInput` exactly if types do not fit together.
    pub(super) fn test(&mut self, expr: &Expr) -> Result<Test> {
        with_stack(|| self.test_of(expr))
    }

    fn test_of(&mut self, expr: &Expr) -> Result<Test> {
        let mut each = |parts: &[Expr]| parts.iter().map(|part| self.test(part)).collect::<Result<_>>();
        match expr {
            Expr::And(parts) => each(parts).map(Test::All),
            Expr::Or(parts) => each(parts).map(Test::Any),
            Expr::Parenthesized(inner) => self.test(inner),
            Expr::Not(inner) => self.test(inner).map(|test| Test::Not(test.into())),
            Expr::Column(_) | Expr::Literal(_) => {
                self.compare(expr, Comparison::Equal, &Expr::Literal(Literal::Boolean(true)))
            }
            Expr::Compare(sides, comparison) => self.compare(&sides[0], *comparison, &sides[1]),
            Expr::Between(parts) => self.between(parts),
            Expr::In(value, items) => self.among(value, items),
            Expr::IsNull(value) => self.is_null(value),
            Expr::Like { value, pattern, escape } => self.like(value, pattern, *escape),
        }
    }

    /// Doris's parentheses belong to `NOT`, `AND` and `OR`, which it does not enclose when they are operands.
    fn bare<'e>(&self, expr: &'e Expr) -> &'e Expr {
        match expr {
            Expr::Parenthesized(inner) if !self.distrusts => self.bare(inner),
            _ => expr,
        }
    }

    fn operand(&mut self, expr: &Expr) -> Result<(Operand, DataType)> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            bail!(LimitExceeded, "the condition makes more than {MAX_STEPS} comparisons");
        }
        match self.bare(expr) {
            Expr::Column(name) => self.column(name),
            Expr::Literal(Literal::Null) => Ok((Operand::Truth(Test::Constant(None).into()), DataType::Null)),
            Expr::Literal(literal) => {
                let typed = own_type(literal).and_then(|own| Some((place(literal, &own)?, own)));
                let (place, own) = typed.ok_or_else(|| error!(InvalidInput, "the literal is not valid"))?;
                Ok((Operand::Constant(place.first_at_least), own))
            }
            _ if self.distrusts => bail!(InvalidInput, "a predicate is an operand"),
            nested => Ok((Operand::Truth(self.test(nested)?.into()), DataType::Boolean)),
        }
    }

    fn column(&mut self, name: &str) -> Result<(Operand, DataType)> {
        let FilterSchema { stored, seen } = self.table;
        let position = positions(stored, &[spelled_as_in(stored.fields(), name)])?[0];
        let stored = stored.field(position);
        let seen = seen.field(position).data_type().clone();
        let known = self.columns.iter().position(|column| column.stored == *stored);
        let index = known.unwrap_or_else(|| {
            self.columns.push(FilterColumn { stored: stored.clone(), seen: seen.clone() });
            self.columns.len() - 1
        });
        Ok((Operand::Column(index), seen))
    }

    fn place(&self, literal: &Literal, data_type: &DataType) -> Result<Place> {
        let is_trusted = !self.distrusts || (is_of_type(literal, data_type) && !is_cut_by_doris(data_type));
        place(literal, data_type).filter(|_| is_trusted).ok_or_else(|| {
            let kind = match literal {
                Literal::Null | Literal::Boolean(_) => "a truth value".to_owned(),
                Literal::Number(text) => format!("the number {text}"),
                Literal::Text(text) => format!("the string '{text}'"),
                Literal::Bytes(_) => "bytes".to_owned(),
                Literal::Date(text) => format!("DATE '{text}'"),
                Literal::Time(text) => format!("TIME '{text}'"),
                Literal::Timestamp(text) => format!("TIMESTAMP '{text}'"),
            };
            incomparable(data_type, kind)
        })
    }

    fn compare(&mut self, left: &Expr, comparison: Comparison, right: &Expr) -> Result<Test> {
        let (value, comparison, other) = match (self.bare(left), self.bare(right)) {
            (left, right @ Expr::Literal(_)) if *left != Expr::Literal(Literal::Null) => {
                (left, comparison, right)
            }
            (left @ Expr::Literal(_), right) => (right, comparison.mirrored(), left),
            (left, right) => (left, comparison, right),
        };
        let (value, data_type) = self.operand(value)?;
        if let Expr::Literal(literal) = other {
            return Ok(match literal {
                Literal::Null => Test::Constant(None),
                _ => Test::member(value, ValueSet::comparing(comparison, self.place(literal, &data_type)?)),
            });
        }
        let (other, other_type) = self.operand(other)?;
        // A cast of both columns leaves no trace.
        let common = Common::of(&data_type, &other_type).filter(|_| !self.distrusts);
        Ok(Test::Pair(
            [value, other],
            comparison,
            common.ok_or_else(|| incomparable(&data_type, other_type))?,
        ))
    }

    fn between(&mut self, [value, low, high]: &[Expr; 3]) -> Result<Test> {
        let from = self.compare(value, Comparison::AtLeast, low)?;
        Ok(Test::All(vec![from, self.compare(value, Comparison::AtMost, high)?]))
    }

    fn among(&mut self, value: &Expr, items: &[Expr]) -> Result<Test> {
        let (operand, data_type) = self.operand(value)?;
        let (mut places, mut tests) = (Vec::new(), Vec::new());
        for item in items {
            match self.bare(item) {
                Expr::Literal(literal) if *literal != Literal::Null && data_type != DataType::Null => {
                    places.push(self.place(literal, &data_type)?);
                }
                _ => tests.push(self.compare(value, Comparison::Equal, item)?),
            }
        }
        tests.extend((!places.is_empty()).then(|| Test::member(operand, ValueSet::of(places))));
        Ok(Test::Any(tests))
    }

    fn is_null(&mut self, value: &Expr) -> Result<Test> {
        Ok(match self.operand(value)?.0 {
            Operand::Constant(_) => Test::Constant(Some(false)),
            operand => Test::IsNull(operand),
        })
    }

    fn like(&mut self, value: &Expr, pattern: &str, escape: Option<char>) -> Result<Test> {
        let (Operand::Column(column), DataType::Utf8) = self.operand(value)? else {
            bail!(InvalidInput, "LIKE takes a column of strings");
        };
        let pattern = Pattern::new(pattern, escape)?;
        Ok(Test::Like { column, starts: ValueSet::starting_with(pattern.prefix()), pattern })
    }
}

/// Doris sees such a value cut to microseconds, and compares that.
fn is_cut_by_doris(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _))
}

fn incomparable(data_type: &DataType, other: impl std::fmt::Display) -> Error {
    error!(InvalidInput, "a value of type {data_type} cannot be compared with {other}")
}
