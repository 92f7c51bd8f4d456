//! A request for each attempt.

use std::fmt;

use http::Request;

use super::Reader;

/// A request and its copies. Each is made before the one that it copies is sent.
pub(super) struct Copies<B> {
    next: Option<Request<B>>,
    /// The first copy is made at once, since only that tells whether the call may be hedged.
    first_copy: Option<Request<B>>,
    /// `None` once no other attempt may follow.
    copy_body: Option<Reader<B, Option<B>>>,
}

impl<B> Copies<B> {
    pub fn new(request: Request<B>, copy_body: Option<Reader<B, Option<B>>>) -> Self {
        let mut copies = Self { next: None, first_copy: None, copy_body };
        let (request, copy) = copies.copy(request);
        Self { next: Some(request), first_copy: copy, ..copies }
    }

    /// Whether there is a request for another attempt.
    pub fn is_repeatable(&self) -> bool {
        self.copy_body.is_some()
    }

    pub fn take(&mut self) -> Result<Request<B>, NoCopy> {
        let mut request = self.next.take().ok_or(NoCopy)?;
        self.next = self.first_copy.take();
        if self.next.is_none() {
            (request, self.next) = self.copy(request);
        }
        Ok(request)
    }

    fn copy(&mut self, request: Request<B>) -> (Request<B>, Option<Request<B>>) {
        let Some(copy) = self.copy_body.as_ref().and_then(|copy| copy(request.body())) else {
            self.copy_body = None;
            return (request, None);
        };
        let (head, body) = request.into_parts();
        (Request::from_parts(head.clone(), body), Some(Request::from_parts(head, copy)))
    }
}

/// The error of a hedge whose request's body could be copied at first, and then no more.
#[derive(Debug)]
pub(super) struct NoCopy;

impl fmt::Display for NoCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request's body could not be copied for another attempt")
    }
}

impl std::error::Error for NoCopy {}
