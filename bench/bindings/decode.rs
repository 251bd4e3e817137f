//! As decode.c, through Rust. It is the crate's example `decode`.

use std::time::Instant;
use tare::{Context, Model, ReplyOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, count] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: decode MODEL TOKENS".into());
    };
    let mut context = Context::new(&Model::open(path)?)?;
    let mut sequence = context.add()?;
    let options = ReplyOptions::new()
        .ignore_end(true)
        .max_tokens(count.parse()?);
    let reply = sequence.prompt("Once", &options)?;
    let mut started = Instant::now();
    for piece in reply {
        piece?;
        println!("{}", started.elapsed().as_secs_f64());
        started = Instant::now();
    }
    Ok(())
}
