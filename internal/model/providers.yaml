# What we know of model servers, beyond their wire formats. A phrase is a regular
# expression, and its case does not matter. "Reported" marks what only third parties attest.

# A failure has the kind of the first rule that fits it, by a phrase in the error's own
# fields or by its status. Status 0 is an error inside a stream. The kinds are in errors.go.
errors:
  - kind: slip
    phrases:
      - tool_use_failed # Groq
  - kind: slip
    only_with: [0, 500]
    phrases:
      - error parsing tool call # Ollama
      - XML syntax error # Ollama
      - failed to parse (JSON|XML|arguments|function call) # Ollama
      - invalid character '[^<]{1,4}' (in|after|looking for) # Ollama; with "<", a proxy has met a web page
      - unexpected end of JSON input # Ollama
      - failed to parse (input at pos|tool call) # llama.cpp

  - kind: overflow
    statuses: [413]
    phrases:
      - context_length_exceeded # OpenAI
      - input tokens exceed the configured limit # OpenAI
      - request too large for .{1,200} tokens per min # OpenAI and Groq: a 429 that no wait cures
      - (prompt|input) is too long # Anthropic, Bedrock
      - request_too_large # Anthropic
      - exceeds? (the )?(available |model's |maximum )*context (window|size|length|limit) # OpenAI, Anthropic, llama.cpp
      - exceed_context_size # llama.cpp
      - context_?window_?exceeded # LiteLLM
      - maximum (context|prompt|input) length # vLLM, OpenRouter, xAI, Mistral
      - (longer|greater) than the (model's |max(imum)? )*(context|input|model) length # Ollama, SGLang; LM Studio (reported)
      - context length of only \d+ # LM Studio (reported)
      - input token count.{0,20} exceeds the maximum # Gemini
      - prompt token count.{0,20} exceeds the limit # GitHub Copilot (reported)
      - reduce the length of the messages # Groq
      - exceeded model token limit # Kimi (reported)
      - context window exceeds limit # MiniMax (reported)

  - kind: blocked
    phrases:
      - \b(cyber|bio)_policy\b # OpenAI
      - (misalignment|content)_policy_violation # OpenAI
      - data_residency_mismatch # OpenAI
      - unsupported_country_region_territory # OpenAI
      - invalid_prompt # OpenAI
      - \bcontent_filter\b # Azure

  # Gemini says "exceeded your current quota" of a mere rate limit, so those words are not here.
  - kind: no_quota
    statuses: [402]
    phrases:
      - insufficient_quota|billing_hard_limit|credit_balance_exhausted # OpenAI
      - (spend|usage)_limit_(exceeded|reached)|usage_not_included # OpenAI
      - billing_error|credit balance is too low # Anthropic
      - budget_exceeded # LiteLLM

  - kind: bad_key
    statuses: [401, 403]
    phrases:
      - invalid_api_key|incorrect API key # OpenAI; xAI, with a 400
      - authentication_?error|permission_error # Anthropic, LiteLLM
      - API_KEY_INVALID|API key (not valid|expired)|pass a valid API key # Gemini, with a 400 (reported)

  - kind: no_tools
    phrases:
      - not support tools # Ollama
      - no endpoints found that support tool use # OpenRouter
      - requires --(jinja|enable-auto-tool-choice) # llama.cpp, vLLM

  - kind: misaddressed
    statuses: [404, 405]
  - kind: redirected
    statuses: [300, 301, 302, 303, 307, 308]

  - kind: limited
    statuses: [429]
  - kind: limited
    only_with: [0]
    phrases:
      - rate.?limit|RESOURCE_EXHAUSTED|too_many_requests

  - kind: invalid
    only_with: [0]
    phrases:
      - invalid_request_error|not_found_error # Anthropic, OpenAI
      - invalid_(base64_)?image|image_(too|parse|file)_|unsupported_image|empty_image|download_image # OpenAI

# Where an error's words ask for a wait. The group is a length of time.
waits:
  - (?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|milliseconds?|h|m|s))+) # OpenAI, Groq, Azure, Gemini

# Why a reply ended. A reason that is not here means that it broke off, as with
# DeepSeek's insufficient_system_resource and aborted. The text after a colon is left out.
endings:
  whole: [stop, tool_calls, tool_call, function_call, end_turn, tool_use, stop_sequence, complete, eos, eos_token, end, normal]
  unsaid: ["", "null", completed] # over Responses, llama.cpp calls a cut reply completed too
  cut: [length, max_tokens, max_output_tokens, incomplete, pause_turn, compaction]
  overflow: [model_length, model_context_window_exceeded]
  refused: [refusal, content_filter, content_filtered, guardrail_intervened, safety, recitation, prohibited_content, sensitive]
  slip: [function_call_filter, malformed_function_call] # Gemini

# Fields that we send for a gain, but can do without, and the words by which a server refuses each.
optional_fields:
  include: # OpenAI, for models that do not reason (reported)
    - encrypted.content
    - (?m)^include$|["'`.]include["'`]
  prompt_cache_key: [prompt_cache_key]
  stream_options: [stream_options]
  cache_control: [cache_control]

# Anthropic requires an output cap, and counts thinking against it.
output_cap:
  first: 32000
  least: 4000
  most: 128000
  refused: [max_tokens, requested \d+ output tokens] # Anthropic, vLLM
  ceiling: ['max_tokens: \d+ > (\d+)'] # the group is the most that the model takes

# Chat Completions servers that take a prompt_cache_key. Several others refuse unknown fields.
cache_key_hosts: [api.openai.com]

# Models that are cached over Chat Completions only at a marker: Claude, through OpenRouter.
cache_marker_models: ['^~?anthropic/']

# What Anthropic bills for a write to its cache, in times the price of input.
cache_write_price: 1.25
hour_cache_write_price: 2

gateway:
  # The fields of a request that an outside agent may set, by wire format. Each shapes one
  # reply, and none stores anything or changes the price of a token. A name with a dot is
  # a field inside another, whose other fields do not pass.
  fields:
    openai-chat: [
      messages, tools, tool_choice, parallel_tool_calls, functions, function_call, response_format,
      stream, max_tokens, max_completion_tokens, stop, reasoning_effort, verbosity, prompt_cache_key,
      temperature, top_p, seed, frequency_penalty, presence_penalty, logit_bias, logprobs, top_logprobs,
      # These belong to compatible servers.
      top_k, min_p, repetition_penalty, thinking, enable_thinking, tool_stream, chat_template_kwargs.enable_thinking,
      reasoning.effort, reasoning.enabled, reasoning.exclude, reasoning.max_tokens,
    ]
    openai-responses: [
      input, instructions, tools, tool_choice, parallel_tool_calls, text, include, truncation,
      stream, stream_options.include_obfuscation, max_output_tokens, prompt_cache_key,
      temperature, top_p, top_logprobs, reasoning.effort, reasoning.summary, reasoning.context,
    ]
    anthropic: [
      messages, system, tools, tool_choice, stream, max_tokens, stop_sequences, cache_control,
      temperature, top_p, top_k, thinking, metadata.user_id, context_management.edits,
      output_format, output_config.effort, output_config.format, output_config.task_budget,
    ]

  # Headers that say how to read a request's body, and so must travel with it.
  headers:
    anthropic: [Anthropic-Version]
    openai-responses: [X-Openai-Internal-Codex-Responses-Lite] # the tools are in the input

  # The types of tool that a program runs itself. The provider would run any other.
  own_tools: ['^(function|custom|namespace|local_shell|apply_patch|tool_search|(bash|text_editor|memory)_\d+)$']

  # Anthropic's betas that raise the price of a token, or spend tokens that a reply's usage leaves
  # out. Others pass, known or not: programs add some with each release, and the fields hold what they unlock.
  dear_betas: [^context-1m-, ^fast-mode-, ^extended-cache-ttl-, ^server-side-fallback-, ^compact-]
