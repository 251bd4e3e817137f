//! Building graphs. `tare.h` gives the shapes of each operator.

use crate::error::{c_string, count, produce};
use crate::handle::Owned;
use crate::{
    AttentionOptions, Checkpoint, ConvolutionOptions, Error, Op, Pairing, Plan, PlanOptions,
    Result, Runtime, Type, sys,
};
use std::{cell::OnceCell, ffi::CString, marker::PhantomData};

counted!(tare_graph, tare_graph_retain, tare_graph_release, Send);

/// A size, or a symbol from [`Graph::symbol`].
pub type Dim = sys::tare_dim;

/// A tensor of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor(sys::tare_tensor);

impl Tensor {
    /// For an optional operand.
    pub const NONE: Self = Self(0);
}

impl From<Tensor> for sys::tare_tensor {
    fn from(tensor: Tensor) -> Self {
        tensor.0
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
    error: OnceCell<Error>,
    weights: PhantomData<std::cell::Cell<&'w ()>>,
}

/// Operators whose arguments are passed as they are.
macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident = $function:ident($($argument:ident: $kind:ty),+);)+) => {$(
        $(#[$doc])*
        pub fn $name(&self, $($argument: $kind),+) -> Tensor {
            Tensor(unsafe { sys::$function(self.handle.0, $($argument.into()),+) })
        }
    )+};
}

impl<'w> Graph<'w> {
    pub fn new(runtime: &Runtime) -> Result<Self> {
        let made =
            produce(|made, error| unsafe { sys::tare_graph_create(runtime.0.0, made, error) })?;
        Ok(Self {
            handle: Owned(made),
            runtime: runtime.clone(),
            error: OnceCell::new(),
            weights: PhantomData,
        })
    }

    fn keep<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.map_err(|error| self.error.set(error)).unwrap_or_default()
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
        Tensor(unsafe {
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
        Tensor(unsafe {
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
        Tensor(self.keep(source.map(|source| unsafe {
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
        Tensor(self.keep(produce(|made, error| unsafe {
            sys::tare_checkpoint_weight(checkpoint.0.0, name.as_ptr(), self.handle.0, made, error)
        })))
    }

    pub fn output(&self, name: &str, x: Tensor) -> Tensor {
        Tensor(unsafe { sys::tare_graph_output(self.handle.0, self.name(name).as_ptr(), x.0) })
    }

    pub fn shape(&self, x: Tensor) -> Vec<Dim> {
        let axes = 0..unsafe { sys::tare_graph_rank(self.handle.0, x.0) } as i32;
        axes.map(|axis| unsafe { sys::tare_graph_dim(self.handle.0, x.0, axis) }).collect()
    }

    pub fn reshape(&self, x: Tensor, shape: &[Dim]) -> Tensor {
        Tensor(unsafe {
            sys::tare_graph_reshape(self.handle.0, x.0, self.count(shape), shape.as_ptr())
        })
    }

    pub fn permute(&self, x: Tensor, axes: &[u32]) -> Tensor {
        let rank = self.shape(x).len();
        Tensor(self.keep(if rank == 0 || axes.len() == rank {
            Ok(unsafe { sys::tare_graph_permute(self.handle.0, x.0, axes.as_ptr()) })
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
        Tensor(unsafe {
            sys::tare_graph_attention(self.handle.0, queries.0, keys.0, values.0, &options.raw)
        })
    }

    pub fn convolve(&self, x: Tensor, weight: Tensor, options: &ConvolutionOptions) -> Tensor {
        Tensor(unsafe { sys::tare_graph_convolve(self.handle.0, x.0, weight.0, &options.raw) })
    }

    pub fn convolve_transposed(
        &self,
        x: Tensor,
        weight: Tensor,
        options: &ConvolutionOptions,
    ) -> Tensor {
        Tensor(unsafe {
            sys::tare_graph_convolve_transposed(self.handle.0, x.0, weight.0, &options.raw)
        })
    }

    /// An operator that a plugin supplies.
    pub fn custom(&self, name: &str, inputs: &[Tensor], parameters: &[u8]) -> Tensor {
        let inputs: Vec<_> = inputs.iter().map(|x| x.0).collect();
        let (data, bytes) = (parameters.as_ptr().cast(), parameters.len() as u64);
        Tensor(unsafe {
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
        Ok(Plan::new(Owned(made), &self.runtime))
    }
}
