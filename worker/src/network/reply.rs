//! A model's reply on its way to the run, read by the meter as it passes.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use hyper::body::{Body, Bytes, Frame};
use thunderjar_agents::ProviderError;

use super::meter::Call;
use crate::secrets::{MaskedStream, Secrets};

pub struct MeteredReply {
    body: reqwest::Body,
    call: Call,
    /// Whether the gateway asked for the usage, and the client did not.
    hides_usage: bool,
    secrets: Secrets,
    /// Set from the first sign of an error, which may quote the key. What the model says is left
    /// alone, since a local server's key may be any word.
    masking: Option<MaskedStream>,
    has_ended: bool,
}

impl MeteredReply {
    pub fn new(body: reqwest::Body, call: Call, hides_usage: bool, secrets: Secrets) -> Self {
        Self { body, call, hides_usage, secrets, masking: None, has_ended: false }
    }

    fn pass(&mut self, bytes: Bytes) -> Bytes {
        let passed = self.call.read(|reader| {
            let bytes = match self.hides_usage {
                true => reader.push_and_hide_usage(&bytes).into(),
                false => {
                    reader.push(&bytes);
                    bytes
                }
            };
            (bytes, reader.may_hold_error())
        });
        let (bytes, may_hold_error) = passed.unwrap_or_default();
        if may_hold_error {
            return self.masking.get_or_insert_with(|| self.secrets.stream()).push(&bytes).into();
        }
        bytes
    }
}

impl Body for MeteredReply {
    type Data = Bytes;
    type Error = anyhow::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<anyhow::Result<Frame<Bytes>>>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        Poll::Ready(Some(match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            Some(Ok(frame)) => Ok(Frame::data(self.pass(frame.into_data().unwrap_or_default()))),
            Some(Err(error)) => {
                self.call.fail(ProviderError::outage("the provider's reply broke off"));
                Err(error.into())
            }
            None => {
                self.has_ended = true;
                self.call.end();
                Ok(Frame::data(
                    self.masking.as_mut().map(MaskedStream::finish).unwrap_or_default().into(),
                ))
            }
        }))
    }
}
