//! Why an operation failed.

use std::sync::Arc;

use itertools::Itertools;

use super::protocol::{ErrorBody, ErrorReply};
use crate::build::{Errors, Input};
use crate::diagnostic;
use crate::error::{Code, Error};

/// Errors past this many are most often echoes of the first ones.
const MOST_ERRORS: usize = 20;

/// One error or more, with the program that their locations refer to.
#[derive(Debug)]
pub struct Fault {
    errors: Vec<Error>,
    input: Option<Arc<Input>>,
}

impl Fault {
    pub(super) fn of(input: &Arc<Input>) -> impl FnOnce(Errors) -> Self {
        |Errors(mut errors)| {
            errors.truncate(MOST_ERRORS);
            Self { errors, input: Some(input.clone()) }
        }
    }

    /// That of the first error.
    pub fn code(&self) -> Code {
        self.errors[0].code
    }

    /// Shows each error with its source line.
    pub fn render(&self, colour: bool) -> String {
        let render = |error: &Error| {
            let place = self.input.as_ref().zip(error.location.as_ref());
            diagnostic::render(error, place.and_then(|(input, place)| input.text_of(&place.file)).as_deref(), colour)
        };
        self.errors.iter().map(render).join("\n\n")
    }

    pub fn reply(mut self) -> ErrorReply {
        let rendered = self.render(false);
        ErrorReply { error: ErrorBody { first: self.errors.remove(0), rendered, others: self.errors } }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { errors: vec![error], input: None }
    }
}
