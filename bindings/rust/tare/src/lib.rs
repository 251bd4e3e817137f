#![doc = include_str!("../../../../docs/rust.md")]

#[macro_use]
mod handle;

mod chat;
mod embed;
mod error;
mod files;
mod graph;
mod model;
mod options;
mod plan;
mod runtime;
mod sequence;
mod speech;

pub use chat::{Chat, ChatFormat};
pub use embed::Embedder;
pub use error::{Error, Result};
pub use files::{Checkpoint, Tokenizer, Value};
pub use graph::{Dim, Element, Graph, Tensor};
pub use handle::{Canceller, Info};
pub use model::Model;
pub use options::*;
pub use plan::{Plan, Program, Session};
pub use runtime::Runtime;
pub use sequence::{Context, Piece, Reply, Sequence, SequenceId};
pub use speech::{Audio, Speaker, Speech};
pub use sys::{
    tare_choice as Choice, tare_device_kind as DeviceKind, tare_log_level as LogLevel,
    tare_op as Op, tare_pairing as Pairing, tare_pooling as Pooling, tare_role as Role,
    tare_scaling as Scaling, tare_speech_stage as SpeechStage, tare_status as Status,
    tare_stop as Stop, tare_task as Task, tare_token as Token, tare_type as Type,
};
pub use tare_sys as sys;
