//! `WHERE`: which rows pass, and which parts of a table can hold none that do.

mod bind;
mod like;
mod literal;
mod pair;
mod prune;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, is_null, not, or_kleene};
use arrow::datatypes::{DataType, Field, SchemaRef};

use self::bind::{Binder, Literals};
pub(crate) use self::like::Pattern;
use self::pair::Common;
pub(crate) use self::prune::Extent;
pub(crate) use self::values::Value;
use self::values::ValueSet;
use crate::columns::conform;
use crate::error::{ErrorKind, Result, bail};
use crate::host::Cancellation;
use crate::sql::{Comparison, Conjunct, Literal, with_stack};

/// A condition that has been checked against a table's columns.
pub(crate) struct Filter {
    columns: Vec<FilterColumn>,
    test: Test,
}

/// A table's columns as they are stored, and in the types in which the caller gets them. A condition is about the latter.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct FilterSchema {
    pub(crate) stored: SchemaRef,
    pub(crate) seen: SchemaRef,
}

impl FilterSchema {
    #[cfg(any(test, feature = "fuzzing"))]
    pub(crate) fn as_stored(schema: SchemaRef) -> Self {
        Self { stored: schema.clone(), seen: schema }
    }
}

/// What a conjunct is good for, if Doris may have removed casts from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trust {
    /// It may reject rows that the caller's own condition passes.
    Doubtful,
    /// It means what it says, but no statistics can answer it.
    OnlyFilters,
    Prunes,
}

struct FilterColumn {
    stored: Field,
    /// The type in which the caller gets it, which is the one that counts.
    seen: DataType,
}

/// True, false or unknown for each row.
enum Test {
    Constant(Option<bool>),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    IsNull(Operand),
    Member(Operand, ValueSet),
    Pair([Operand; 2], Comparison, Common),
    /// Every match is in `starts`.
    Like {
        column: usize,
        pattern: Pattern,
        starts: ValueSet,
    },
}

enum Operand {
    Column(usize),
    Truth(Box<Test>),
    /// Only while binding, which decides every test of one.
    Constant(Value),
}

impl Filter {
    /// `None` if there is no conjunct.
    pub(crate) fn new(conjuncts: &[Conjunct], table: &FilterSchema) -> Result<Option<Self>> {
        let mut binder = Binder::new(table, Literals::AtTheirWord);
        let tests =
            conjuncts.iter().map(|conjunct| bind(&mut binder, conjunct)).collect::<Result<Vec<_>>>()?;
        Ok((!tests.is_empty()).then_some(Self { columns: binder.columns, test: Test::All(tests) }))
    }

    pub(crate) fn trust(conjunct: &Conjunct, table: &FilterSchema) -> Result<Trust> {
        let mut binder = Binder::new(table, Literals::Distrusted);
        let test = match bind(&mut binder, conjunct) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Ok(Trust::Doubtful),
            test => test?,
        };
        Ok(if test.may_match_null(true) {
            Trust::Doubtful
        } else if binder.columns.iter().all(|column| column.is_as_stored() && !column.seen.is_nested()) {
            Trust::Prunes
        } else {
            Trust::OnlyFilters
        })
    }

    /// The value of `column` that equals `literal`, if it has one.
    pub(crate) fn value_of(literal: &Literal, column: &Field) -> Option<Value> {
        let place = literal::place(literal, column.data_type())?;
        (place.first_at_least != place.first_above).then_some(place.first_at_least)
    }

    pub(crate) fn sees_stored_types(&self) -> bool {
        self.columns.iter().all(FilterColumn::is_as_stored)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|column| &column.stored)
    }

    /// A bit for each row, set if it passes. `rows` has at least the filter's columns.
    pub(crate) fn passes(&self, rows: &RecordBatch, cancellation: &Cancellation) -> Result<BooleanBuffer> {
        let seen = |FilterColumn { stored, seen }: &FilterColumn| {
            conform(rows.column(rows.schema_ref().index_of(stored.name())?), seen)
        };
        let columns = self.columns.iter().map(seen).collect::<Result<Vec<_>>>()?;
        let (truths, known) = self.test.evaluate(&columns, rows.num_rows(), cancellation)?.into_parts();
        Ok(known.map_or_else(|| truths.clone(), |known| known.inner() & &truths))
    }
}

fn bind(binder: &mut Binder<'_>, conjunct: &Conjunct) -> Result<Test> {
    binder.test(&conjunct.expr).map_err(|error| error.during(format_args!("in `{:.200}`", conjunct.text)))
}

impl Test {
    /// Whether a column's being null can make the test `truth`. A cast that fails gives null, so such a
    /// test passes more rows with the cast than without.
    fn may_match_null(&self, truth: bool) -> bool {
        match self {
            Self::IsNull(_) => truth,
            Self::Not(test) => test.may_match_null(!truth),
            Self::All(tests) | Self::Any(tests) => tests.iter().any(|test| test.may_match_null(truth)),
            _ => false,
        }
    }

    fn member(operand: Operand, set: ValueSet) -> Self {
        match operand {
            Operand::Constant(value) => Self::Constant(Some(set.may_hold(&value, &value, true))),
            operand => Self::Member(operand, set),
        }
    }

    fn evaluate(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        cancellation: &Cancellation,
    ) -> Result<BooleanArray> {
        cancellation.check()?;
        with_stack(|| self.truths(columns, rows, cancellation))
    }

    fn truths(&self, columns: &[ArrayRef], rows: usize, cancellation: &Cancellation) -> Result<BooleanArray> {
        let of = |operand: &Operand| -> Result<ArrayRef> {
            match operand {
                Operand::Column(index) => Ok(columns[*index].clone()),
                Operand::Truth(test) => Ok(Arc::new(test.evaluate(columns, rows, cancellation)?)),
                Operand::Constant(_) => bail!(Internal, "a constant was left in a filter"),
            }
        };
        Ok(match self {
            Self::Constant(None) => BooleanArray::new_null(rows),
            Self::Constant(Some(truth)) => BooleanBuffer::collect_bool(rows, |_| *truth).into(),
            Self::Not(test) => not(&test.evaluate(columns, rows, cancellation)?)?,
            Self::All(tests) | Self::Any(tests) => {
                let join = if matches!(self, Self::All(_)) { and_kleene } else { or_kleene };
                let mut joined = tests[0].evaluate(columns, rows, cancellation)?;
                for test in &tests[1..] {
                    joined = join(&joined, &test.evaluate(columns, rows, cancellation)?)?;
                }
                joined
            }
            Self::IsNull(operand) => is_null(&of(operand)?)?,
            Self::Member(operand, set) => set.contains_each(&of(operand)?),
            Self::Pair([left, right], comparison, common) => {
                common.compare(&of(left)?, *comparison, &of(right)?)?
            }
            Self::Like { column, pattern, .. } => {
                pattern.matches_each(columns[*column].as_string(), cancellation)?
            }
        })
    }
}
