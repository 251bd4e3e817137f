//! The C interface of tare, made from its headers when this crate is built.
//!
//! It links the library that `pkg-config tare-models` finds, or else builds one.
#![no_std]
#![allow(non_camel_case_types)]

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
