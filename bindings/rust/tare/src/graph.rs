//! Building graphs. `tare.h` gives the shapes of each operator.

use crate::error::{c_string, count, produce};
use crate::handle::Owned;
use crate::{
    AttentionOptions, Checkpoint, ConvolutionOptions, Error, Op, Pairing, Plan, PlanOptions,
    Result, Runtime, Type, sys,
};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{cell::OnceCell, ffi::CString, marker::PhantomData};

counted!(tare_graph, tare_graph_retain, tare_graph_release, Send);

/// A size, or a symbol from [`Graph::symbol`].
pub type Dim = sys::tare_dim;

/// A tensor of one graph. Other graphs, and their sessions, refuse it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tensor {
    number: sys::tare_tensor,
    graph: u64,
}

impl Tensor {
    /// For an optional operand.
    pub const NONE: Self = Self { number: 0, graph: 0 };

    pub(crate) fn number_in(self, graph: u64) -> Result<sys::tare_tensor> {
        if self.number != 0 && self.graph != graph {
            return Err(Error::argument("a tensor belongs to another graph"));
        }
        Ok(self.number)
    }
}

/// What inputs, outputs and weights in memory are made of.
///
/// # Safety
/// It has the size and alignment of `TYPE`, and any bits are a value.
pub unsafe trait Element: Copy + Sync {
    const TYPE: Type;
}

unsafe impl Element for f32 {
    const TYPE: Type = Type::F32;
}

unsafe impl Element for i32 {
    const TYPE: Type = Type::I32;
}

/// It borrows its weights for `'w`, and keeps its first error for [`Graph::plan`] to return.
pub struct Graph<'w> {
    handle: Owned<sys::tare_graph>,
    runtime: Runtime,
    serial: u64,
    error: OnceCell<Error>,
    weights: PhantomData<std::cell::Cell<&'w ()>>,
}

macro_rules! argument {
    ($graph:ident, $tensor:ident: Tensor) => {
        $graph.number($tensor)
    };
    ($graph:ident, $value:ident: $kind:tt) => {
        $value
    };
}

/// Operators whose arguments are tensors, or are passed as they are.
macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident = $function:ident($($argument:ident: $kind:tt),+);)+) => {$(
        $(#[$doc])*
        pub fn $name(&self, $($argument: $kind),+) -> Tensor {
            self.tensor(unsafe { sys::$function(self.handle.0, $(argument!(self, $argument: $kind)),+) })
        }
    )+};
}

impl<'w> Graph<'w> {
    pub fn new(runtime: &Runtime) -> Result<Self> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
        let made =
            produce(|made, error| unsafe { sys::tare_graph_create(runtime.0.0, made, error) })?;
        Ok(Self {
            handle: Owned(made),
            runtime: runtime.clone(),
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            error: OnceCell::new(),
            weights: PhantomData,
        })
    }

    fn keep<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.map_err(|error| self.error.set(error)).unwrap_or_default()
    }

    fn tensor(&self, number: sys::tare_tensor) -> Tensor {
        Tensor { number, graph: self.serial }
    }

    fn number(&self, tensor: Tensor) -> sys::tare_tensor {
        self.keep(tensor.number_in(self.serial))
    }

    fn name(&self, name: &str) -> CString {
        self.keep(c_string(name))
    }

    fn count<T>(&self, items: &[T]) -> u32 {
        self.keep(count(items.len()))
    }

    /// A size that each run chooses.
    pub fn symbol(&self, name: &str, range: std::ops::RangeInclusive<i64>) -> Dim {
        unsafe {
            sys::tare_graph_symbol(
                self.handle.0,
                self.name(name).as_ptr(),
                *range.start(),
                *range.end(),
            )
        }
    }

    /// Ends the current stage, and returns the next one's number.
    pub fn stage(&self) -> u32 {
        unsafe { sys::tare_graph_stage(self.handle.0) }
    }

    pub fn input(&self, name: &str, kind: Type, shape: &[Dim]) -> Tensor {
        let name = self.name(name);
        self.tensor(unsafe {
            sys::tare_graph_input(
                self.handle.0,
                name.as_ptr(),
                kind,
                self.count(shape),
                shape.as_ptr(),
            )
        })
    }

    pub fn state(&self, name: &str, kind: Type, shape: &[Dim]) -> Tensor {
        let name = self.name(name);
        self.tensor(unsafe {
            sys::tare_graph_state(
                self.handle.0,
                name.as_ptr(),
                kind,
                self.count(shape),
                shape.as_ptr(),
            )
        })
    }

    /// Uses the values in place.
    pub fn weight<T: Element>(&self, name: &str, shape: &[Dim], values: &'w [T]) -> Tensor {
        let (name, rank) = (self.name(name), self.count(shape));
        let (data, bytes) = (values.as_ptr().cast(), size_of_val(values) as u64);
        let source = produce(|made, error| unsafe {
            sys::tare_source_wrap(self.runtime.0.0, data, bytes, made, error)
        });
        self.tensor(self.keep(source.map(|source| unsafe {
            let made = sys::tare_graph_weight(
                self.handle.0,
                name.as_ptr(),
                T::TYPE,
                rank,
                shape.as_ptr(),
                source,
                0,
            );
            sys::tare_source_release(source);
            made
        })))
    }

    pub fn checkpoint_weight(&self, checkpoint: &Checkpoint, name: &str) -> Tensor {
        let name = self.name(name);
        self.tensor(self.keep(produce(|made, error| unsafe {
            sys::tare_checkpoint_weight(checkpoint.0.0, name.as_ptr(), self.handle.0, made, error)
        })))
    }

    pub fn output(&self, name: &str, x: Tensor) -> Tensor {
        self.tensor(unsafe {
            sys::tare_graph_output(self.handle.0, self.name(name).as_ptr(), self.number(x))
        })
    }

    pub fn shape(&self, x: Tensor) -> Vec<Dim> {
        let axes = 0..unsafe { sys::tare_graph_rank(self.handle.0, self.number(x)) } as i32;
        axes.map(|axis| unsafe { sys::tare_graph_dim(self.handle.0, self.number(x), axis) })
            .collect()
    }

    pub fn reshape(&self, x: Tensor, shape: &[Dim]) -> Tensor {
        self.tensor(unsafe {
            sys::tare_graph_reshape(
                self.handle.0,
                self.number(x),
                self.count(shape),
                shape.as_ptr(),
            )
        })
    }

    pub fn permute(&self, x: Tensor, axes: &[u32]) -> Tensor {
        let rank = self.shape(x).len();
        self.tensor(self.keep(if rank == 0 || axes.len() == rank {
            Ok(unsafe { sys::tare_graph_permute(self.handle.0, self.number(x), axes.as_ptr()) })
        } else {
            Err(Error::argument(format!("a tensor of {rank} axes cannot be permuted by {axes:?}")))
        }))
    }

    operators! {
        slice = tare_graph_slice(x: Tensor, axis: i32, first: i64, count: i64);
        cast = tare_graph_cast(x: Tensor, kind: Type);
        concat = tare_graph_concat(a: Tensor, b: Tensor, axis: i32);
        gather = tare_graph_gather(table: Tensor, rows: Tensor);
        write = tare_graph_write(state: Tensor, rows: Tensor, values: Tensor);
        /// `x` times the transpose of `weight`.
        matmul = tare_graph_matmul(x: Tensor, weight: Tensor);
        rotary_table = tare_graph_rotary_table(positions: Tensor, frequencies: Tensor, magnitude: f32);
        rotate = tare_graph_rotate(x: Tensor, table: Tensor, pairing: Pairing);
        pick_steps = tare_graph_pick_steps(x: Tensor, past: Tensor, steps: Tensor);
        lstm = tare_graph_lstm(gates: Tensor, weight: Tensor, initial: Tensor);
        norm = tare_graph_norm(op: Op, x: Tensor, gain: Tensor, bias: Tensor, epsilon: f32);
        binary = tare_graph_binary(op: Op, a: Tensor, b: Tensor);
        unary = tare_graph_unary(op: Op, x: Tensor);
    }

    pub fn attention(
        &self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        options: &AttentionOptions,
    ) -> Tensor {
        self.tensor(unsafe {
            sys::tare_graph_attention(
                self.handle.0,
                self.number(queries),
                self.number(keys),
                self.number(values),
                &options.with(|x| self.number(x)),
            )
        })
    }

    pub fn convolve(&self, x: Tensor, weight: Tensor, options: &ConvolutionOptions) -> Tensor {
        self.tensor(unsafe {
            sys::tare_graph_convolve(
                self.handle.0,
                self.number(x),
                self.number(weight),
                &options.with(|x| self.number(x)),
            )
        })
    }

    pub fn convolve_transposed(
        &self,
        x: Tensor,
        weight: Tensor,
        options: &ConvolutionOptions,
    ) -> Tensor {
        self.tensor(unsafe {
            sys::tare_graph_convolve_transposed(
                self.handle.0,
                self.number(x),
                self.number(weight),
                &options.with(|x| self.number(x)),
            )
        })
    }

    /// An operator that a plugin supplies.
    pub fn custom(&self, name: &str, inputs: &[Tensor], parameters: &[u8]) -> Tensor {
        let inputs: Vec<_> = inputs.iter().map(|&x| self.number(x)).collect();
        let (data, bytes) = (parameters.as_ptr().cast(), parameters.len() as u64);
        self.tensor(unsafe {
            let custom = sys::tare_runtime_custom(self.runtime.0.0, self.name(name).as_ptr());
            sys::tare_graph_custom(
                self.handle.0,
                custom,
                inputs.as_ptr(),
                self.count(&inputs),
                data,
                bytes,
            )
        })
    }

    pub fn plan(mut self, options: &PlanOptions) -> Result<Plan<'w>> {
        self.error.take().map_or(Ok(()), Err)?;
        let made = options.with(|raw| {
            produce(|made, error| unsafe { sys::tare_plan_create(self.handle.0, raw, made, error) })
        })?;
        Ok(Plan::new(Owned(made), &self.runtime, self.serial))
    }
}
