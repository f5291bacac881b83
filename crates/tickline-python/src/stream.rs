//! Finds the vendor's handle in a library's stream object.

#![allow(unsafe_code)]

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use tickline::device::{Api, Stream};

use crate::timer_errors::exception;

/// A stream's handle, with the object that keeps it alive.
pub struct Handle {
    pub api: Api,
    pub address: usize,
    pub device: Option<u32>,
    _owner: Py<PyAny>,
}

impl Handle {
    /// None of the libraries is imported for this. Their buffers and events have handles too, so each test
    /// also asks for something that only a stream has.
    pub fn of(stream: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = stream.py();
        let has = |name| stream.hasattr(name);
        let device = |name| Ok::<_, PyErr>(stream.getattr_opt(name)?.and_then(|index| index.extract().ok()));
        let cuda_unless = |module: &str, flag: &str| {
            let module = py.import("sys")?.getattr("modules")?.get_item(module);
            let is_hip = module.and_then(|module| module.getattr(flag)?.is_truthy()).unwrap_or(false);
            Ok::<_, PyErr>(if is_hip { Api::Hip } else { Api::Cuda })
        };
        let (api, address, device) = if let Some(address) = stream.getattr_opt(intern!(py, "cuda_stream"))? {
            (cuda_unless("torch.version", "hip")?, address, device("device_index")?)
        } else if has("int_ptr")? && has("finish")? {
            (Api::OpenCl, stream.getattr("int_ptr")?, None)
        } else if has("ptr")? && has("wait_event")? {
            (cuda_unless("cupy.cuda.runtime", "is_hip")?, stream.getattr("ptr")?, device("device_id")?)
        } else if has("__cuda_stream__")? {
            (Api::Cuda, stream.call_method0("__cuda_stream__")?.get_item(1)?, None)
        } else {
            return Err(PyTypeError::new_err(format!(
                "the stream must be a torch.cuda or CuPy stream or a pyopencl queue, not {}",
                stream.get_type().fully_qualified_name()?
            )));
        };
        Ok(Self { api, address: address.extract()?, device, _owner: stream.clone().unbind() })
    }

    /// Keep `self` for as long as the result and whatever is made from it.
    pub fn open(&self) -> PyResult<Stream> {
        // SAFETY: the library says that this is its stream, which lives as long as the owner.
        unsafe { Stream::open(self.api, self.address, self.device) }.map_err(exception)
    }
}
