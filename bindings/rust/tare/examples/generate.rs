//! Continues a text. The argument is a GGUF file or a Hugging Face folder.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = tare::Model::open(std::env::args_os().nth(1).ok_or("usage: generate MODEL")?)?;
    print!("{}", model.generate("Once upon a time", &tare::ReplyOptions::new().max_tokens(40))?);
    Ok(())
}
