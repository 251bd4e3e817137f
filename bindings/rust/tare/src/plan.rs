//! Plans, and loading and running them. Each borrows its graph's weights for `'w`.

use crate::error::{called_back, check, count, produce};
use crate::handle::Owned;
use crate::{Canceller, Element, Error, Info, Result, Runtime, Tensor, sys};
use std::{borrow::Cow, ffi::c_void, marker::PhantomData};

counted!(tare_plan, tare_plan_retain, tare_plan_release, Send, Sync);
counted!(tare_program, tare_program_retain, tare_program_release, Send, Sync);
counted!(tare_session, tare_session_retain, tare_session_release, Send);

unsafe extern "C" fn relay_progress<F: FnMut(u64, u64) -> bool>(
    function: *mut c_void,
    done: u64,
    total: u64,
) -> i32 {
    called_back(|| unsafe { (*function.cast::<F>())(done, total) })
}

pub(crate) fn load_options<F: FnMut(u64, u64) -> bool>(progress: &mut F) -> sys::tare_load_options {
    sys::tare_load_options {
        struct_size: size_of::<sys::tare_load_options>() as u32,
        progress: Some(relay_progress::<F>),
        progress_context: std::ptr::from_mut(progress).cast(),
        ..Default::default()
    }
}

/// Every byte that a graph or a model will take, and which device runs each node.
#[derive(Clone)]
pub struct Plan<'w> {
    handle: Owned<sys::tare_plan>,
    runtime: Runtime,
    /// The serial number of its graph; 0 for a model's.
    graph: u64,
    weights: PhantomData<&'w ()>,
}

impl<'w> Plan<'w> {
    pub(crate) fn new(handle: Owned<sys::tare_plan>, runtime: &Runtime, graph: u64) -> Self {
        Self { handle, runtime: runtime.clone(), graph, weights: PhantomData }
    }

    pub fn info(&self) -> &sys::tare_plan_info {
        unsafe { &*sys::tare_plan_describe(self.handle.0) }
    }

    /// The host's comes first.
    pub fn ledgers(&self) -> impl Iterator<Item = Info<'_, sys::tare_ledger>> {
        unsafe { Info::list(|pool| sys::tare_plan_ledger(self.handle.0, pool)) }
    }

    /// How many each device runs.
    pub fn nodes(&self) -> impl Iterator<Item = (Cow<'_, str>, u32)> {
        let counts = (0..).map(|index| unsafe { sys::tare_plan_node_count(self.handle.0, index) });
        self.runtime.devices().map(|device| device.name()).zip(counts)
    }

    pub fn residents(&self) -> impl Iterator<Item = Info<'_, sys::tare_resident>> {
        unsafe { Info::list(|index| sys::tare_plan_resident(self.handle.0, index)) }
    }

    pub fn load(&self) -> Result<Program<'w>> {
        self.load_with(|_, _| true)
    }

    /// `progress` gets the bytes done and their total, and returns whether to go on.
    pub fn load_with(&self, mut progress: impl FnMut(u64, u64) -> bool) -> Result<Program<'w>> {
        let options = load_options(&mut progress);
        let made = produce(|made, error| unsafe {
            sys::tare_program_load(self.handle.0, &options, made, error)
        })?;
        let settled = unsafe { Owned::share(sys::tare_program_plan(made)) };
        Ok(Program { handle: Owned(made), plan: Plan::new(settled, &self.runtime, self.graph) })
    }
}

/// A plan with its weights, shared by sessions.
#[derive(Clone)]
pub struct Program<'w> {
    handle: Owned<sys::tare_program>,
    plan: Plan<'w>,
}

impl<'w> Program<'w> {
    /// As it was settled.
    pub fn plan(&self) -> &Plan<'w> {
        &self.plan
    }

    pub fn open(&self) -> Result<Session<'w>> {
        produce(|made, error| unsafe { sys::tare_session_open(self.handle.0, made, error) }).map(
            |made| Session { handle: Owned(made), graph: self.plan.graph, weights: PhantomData },
        )
    }
}

/// State and working memory. Running it allocates nothing.
pub struct Session<'w> {
    handle: Owned<sys::tare_session>,
    graph: u64,
    weights: PhantomData<&'w ()>,
}

impl Session<'_> {
    fn port<T: Element>(&self, tensor: Tensor) -> Result<*mut [T]> {
        let number = tensor.number_in(self.graph)?;
        let view = unsafe { sys::tare_session_view(self.handle.0, number).as_ref() };
        let view = view.filter(|view| view.type_ == T::TYPE).ok_or_else(|| {
            Error::argument(format!(
                "tensor {number} is no input or output of {}",
                std::any::type_name::<T>()
            ))
        })?;
        let count = (view.shape[0] * view.strides[0]) as usize / size_of::<T>();
        Ok(std::ptr::slice_from_raw_parts_mut(view.data.cast(), count))
    }

    /// An input or an output in place, with its symbolic sizes at their largest.
    pub fn view<T: Element>(&self, tensor: Tensor) -> Result<&[T]> {
        Ok(unsafe { &*self.port(tensor)? })
    }

    pub fn view_mut<T: Element>(&mut self, tensor: Tensor) -> Result<&mut [T]> {
        Ok(unsafe { &mut *self.port(tensor)? })
    }

    /// `sizes` has a value for each symbol, in the order they were declared.
    pub fn run(&mut self, stage: u32, sizes: &[i64]) -> Result<()> {
        let count = count(sizes.len())?;
        check(|error| unsafe {
            sys::tare_session_run(self.handle.0, stage, sizes.as_ptr(), count, error)
        })
    }

    pub fn canceller(&self) -> Canceller {
        Canceller::new(&self.handle, sys::tare_session_cancel)
    }
}
