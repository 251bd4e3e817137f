//! The crate against what transformers computes for the C tests' tiny models.

use tare::*;

fn fixture(name: &str) -> String {
    format!("{}/../../../tests/models/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn words(name: &str) -> Vec<i32> {
    let bytes = std::fs::read(fixture(name)).unwrap();
    bytes.chunks_exact(4).map(|word| i32::from_le_bytes(word.try_into().unwrap())).collect()
}

#[track_caller]
fn assert_near(got: &[f32], wanted: &[i32], tolerance: f32) {
    assert!(!got.is_empty() && got.len() <= wanted.len());
    for (got, &bits) in got.iter().zip(wanted) {
        assert!((got - f32::from_bits(bits as u32)).abs() < tolerance);
    }
}

fn open(name: &str, options: ModelOptions) -> Result<Model> {
    let runtime = Runtime::new(&RuntimeOptions::new().devices("cpu"))?;
    Model::open_with(&runtime, fixture(name), &options.cache_type(Type::F32))
}

#[test]
fn sequences_share_a_batch_and_a_file() -> Result<()> {
    let expected = words("fixtures/expected/llama.bin");
    let (tokens, scores) = expected[3..].split_at(expected[0] as usize);
    let logits = |row: usize| &scores[tokens.len() - 1 + expected[1] as usize + row * 300..];
    let model = open("fixtures/llama", ModelOptions::new().sequence_count(2))?;
    let mut context = Context::new(&model)?;
    let mut first = context.add()?;
    assert_near(&first.score(&tokens[..7])?, scores, 2e-4);
    let a = first.id();
    let b = context.copy(a)?.id();
    assert_eq!(context.add().err().unwrap().status, Status::BUDGET);
    context.evaluate(&[(a, &tokens[7..8]), (b, &tokens[7..101])], 1)?;
    assert_near(context.get(a)?.logits(0).unwrap(), logits(3), 2e-4);
    assert_near(context.get(b)?.logits(0).unwrap(), logits(4), 2e-4);

    let path = format!("{}/saved", env!("CARGO_TARGET_TMPDIR"));
    context.get(b)?.save(&path)?;
    context.remove(b)?;
    assert!(context.get(b).is_err());
    let mut other = Context::new(&open("fixtures/llama", ModelOptions::new())?)?;
    assert!(context.get(other.add()?.id()).is_err());
    let mut restored = context.add()?;
    restored.restore(&path)?;
    assert_eq!(restored.tokens(), &tokens[..101]);
    Ok(())
}

#[test]
fn closures_steer_and_their_panics_come_through() -> Result<()> {
    let mut context = Context::new(&open("fixtures/llama", ModelOptions::new().batch_tokens(4))?)?;
    let mut sequence = context.add()?;
    let next =
        |tokens: &[Token], logits: &mut [f32]| logits[tokens[tokens.len() - 1] as usize + 1] = 1e3;
    sequence.set_sampling_with(&SamplingOptions::new(), next)?;
    let pieces = sequence.prompt_tokens(&[5], &ReplyOptions::new().stop_token(8))?;
    let ends = pieces.map(|piece| piece.map(|piece| (piece.token, piece.stop)));
    assert_eq!(
        ends.collect::<Result<Vec<_>>>()?,
        [(Some(6), None), (Some(7), None), (None, Some(Stop::END))]
    );

    let canceller = sequence.canceller();
    std::thread::spawn(move || canceller.cancel()).join().unwrap();
    assert_eq!(sequence.evaluate(&[1], 1).unwrap_err().status, Status::CANCELLED);
    sequence.set_progress(|done, _| panic!("after {done}"));
    let panic =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| sequence.evaluate(&[1; 9], 0)));
    assert_eq!(panic.unwrap_err().downcast_ref::<String>().unwrap(), "after 4");
    Ok(())
}

#[test]
fn a_budget_is_kept_and_explained() -> Result<()> {
    let path = fixture("fixtures/llama.gguf");
    let model = Model::open(&path)?;
    assert_eq!(model.metadata("general.architecture").unwrap().string().unwrap(), "llama");
    let least = model.min_budget(0)?;
    for bytes in [least, least - 1] {
        let runtime = Runtime::new(&RuntimeOptions::new().budget("host", bytes))?;
        let model = Model::open_with(&runtime, &path, &ModelOptions::new())?;
        let plan = model.plan();
        assert_eq!(plan.ledgers().next().unwrap().total <= bytes, bytes == least);
        let refusal = model.load_with(|_, _| true).err().map(|error| error.status);
        assert_eq!(refusal, (bytes < least).then_some(Status::BUDGET));
    }
    Ok(())
}

#[test]
fn a_graph_keeps_its_first_error() -> Result<()> {
    let runtime = Runtime::new(&RuntimeOptions::new())?;
    let graph = Graph::new(&runtime)?;
    graph.output("y", graph.weight("w", &[3, 3], &[0.0; 8]));
    assert!(graph.plan(&PlanOptions::new()).err().unwrap().message.contains("32"));
    let graph = Graph::new(&runtime)?;
    graph.permute(graph.input("x", Type::F32, &[2, 3]), &[0]);
    assert!(graph.plan(&PlanOptions::new()).err().unwrap().message.contains("2 axes"));
    Ok(())
}

#[test]
fn a_tensor_of_another_graph_is_refused() -> Result<()> {
    let runtime = Runtime::new(&RuntimeOptions::new())?;
    let graphs = [Graph::new(&runtime)?, Graph::new(&runtime)?, Graph::new(&runtime)?];
    let [x, y, z] = graphs.each_ref().map(|graph| graph.input("x", Type::F32, &[1, 1, 1]));
    graphs[1].binary(Op::ADD, y, x);
    graphs[2].attention(z, z, z, &AttentionOptions::new().bias(x));
    let [first, second, third] = graphs.map(|graph| graph.plan(&PlanOptions::new()));
    let session = first?.load()?.open()?;
    assert!(session.view::<f32>(x).is_ok());
    for error in [second.err(), third.err(), session.view::<f32>(y).err()] {
        assert!(error.unwrap().message.contains("another graph"));
    }
    Ok(())
}

#[test]
fn a_chat_follows_its_format() -> Result<()> {
    let model = open("fixtures/llama", ModelOptions::new().chat(true))?;
    let tokenizer = model.tokenizer().unwrap();
    let template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: ";
    let format = ChatFormat::new(&tokenizer, &ChatFormatOptions::new().template_text(template))?;
    let wanted = tokenizer.encode("user: hé\nassistant: ", 0)?;
    assert_eq!(format.encode(&[(Role::USER, "hé")], true)?, wanted);
    assert_eq!(tokenizer.decode(&wanted, 0)?, "user: hé\nassistant: ");
    assert_eq!(tokenizer.decode(&[-1], 0).unwrap_err().status, Status::BOUNDS);
    let mut context = Context::new(&model)?;
    let mut chat = Chat::new(context.add()?, Some(&format))?;
    let reply = chat.prompt("hé", &ReplyOptions::new().max_tokens(5))?.text()?;
    assert!(chat.sequence().tokens().starts_with(&wanted));
    assert_eq!(chat.messages().last(), Some((Role::ASSISTANT, reply.into())));
    let end = tokenizer.end_tokens()[0];
    let ending = move |_: &[Token], logits: &mut [f32]| logits[end as usize] = 1e3;
    chat.sequence_mut().set_sampling_with(&SamplingOptions::new(), ending)?;
    assert_eq!(chat.prompt("hé", &ReplyOptions::new())?.next().unwrap()?.stop, Some(Stop::END));
    Ok(())
}

#[test]
fn states_and_vectors_are_those_of_transformers() -> Result<()> {
    let expected = words("embed/fixtures/expected/bert.bin");
    let texts = std::fs::read_to_string(fixture("embed/fixtures/texts.txt")).unwrap();
    let texts: Vec<_> = texts.lines().collect();
    let token_count = expected[2..][..texts.len()].iter().sum::<i32>() as usize;
    let states = &expected[2 + texts.len() + token_count..];
    let mut embedder =
        Embedder::new(&Model::open(fixture("embed/fixtures/bert"))?, &EmbedderOptions::new())?;
    assert_near(&embedder.states(&embedder.tokenize(texts[0])?)?, states, 2e-5);
    assert_near(&embedder.embed(&texts)?, &states[token_count * expected[1] as usize..], 2e-5);
    Ok(())
}

#[test]
fn speech_is_that_of_transformers() -> Result<()> {
    let name = "bark/fixtures/voiced.safetensors";
    let reference = Checkpoint::open(&Runtime::new(&RuntimeOptions::new())?, fixture(name))?;
    let text = reference.metadata("__metadata__.text").unwrap().string().unwrap();
    let wanted = reference.tensors().find(|tensor| tensor.name() == "samples").unwrap();
    let mut speaker = Speaker::new(&open("bark/fixtures/tiny", ModelOptions::new())?)?;
    let voice = speaker.voices().next().unwrap().into_owned();
    speaker.set_voice(voice)?;
    let mut samples = vec![];
    for audio in speaker.say(&text, &SpeechOptions::new().greedy(true))? {
        samples.extend(audio?.samples);
    }
    assert_eq!(samples.len() as u64, wanted.value_count);
    assert_near(&samples, &words(name)[wanted.offset as usize / 4..], 1e-3);
    Ok(())
}

#[test]
fn handles_cross_threads_as_the_headers_allow() {
    fn shared<T: Send + Sync>() {}
    fn moved<T: Send>() {}
    shared::<(Runtime, Model, Tokenizer, Checkpoint, ChatFormat, Plan, Program, Canceller)>();
    moved::<(Graph, Session, Context, Sequence, Chat, Embedder, Speaker)>();
}
