"""Stock clients on the default model. Each is given the address, a key and at most a model's name."""

import json
import os
import subprocess
import sys

import agents
import numpy as np
import openai
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from llama_index.core import Document, VectorStoreIndex
from llama_index.llms.openai import OpenAI
from llama_index.postprocessor.jinaai_rerank import JinaRerank
from pydantic import BaseModel
from pydantic_ai import Agent

from tests.demos.api.shared import FORECAST, QUESTION, WEATHER
from tests.support.server import run_async


class City(BaseModel):
    name: str
    country: str


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return FORECAST if "Paris" in city else "unknown"


@pytest.fixture(autouse=True)
def environment(granite, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{granite.url}/v1")
    monkeypatch.setenv("OPENAI_API_BASE", f"{granite.url}/v1")  # LlamaIndex's name for it
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


def test_openai():
    client = openai.OpenAI()
    tools = [{"type": "function", "function": WEATHER}]
    messages = [{"role": "user", "content": QUESTION}]
    message = client.chat.completions.create(model="chat", messages=messages, tools=tools).choices[0].message
    [call] = message.tool_calls
    result = get_weather(**json.loads(call.function.arguments))
    messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
    assert (
        "17" in client.chat.completions.create(model="chat", messages=messages, tools=tools).choices[0].message.content
    )


def test_langchain():
    weather = tool(get_weather)
    model = ChatOpenAI(model="chat").bind_tools([weather])
    messages = [HumanMessage(QUESTION)]
    messages.append(model.invoke(messages))
    messages += [weather.invoke(call) for call in messages[-1].tool_calls]
    assert "17" in "".join(chunk.text for chunk in model.stream(messages))


def test_langchain_typed_result():
    assert ChatOpenAI(model="chat").with_structured_output(City).invoke("The capital of France?").name == "Paris"


def test_langchain_embeddings():
    embeddings = OpenAIEmbeddings(model="embedding", check_embedding_ctx_length=False)
    documents = np.array(embeddings.embed_documents(["Interest rates rose.", "A kitten naps on the couch."]))
    assert (documents @ embeddings.embed_query("Where is the cat?")).argmax() == 1


def test_the_ids_that_langchain_sends_by_default_get_no_vector():
    """LangChain itself would first download OpenAI's tokenizer."""
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        openai.OpenAI().embeddings.create(model="embedding", input=[[9906, 1917]])


def test_pydantic_ai_plain_chat():
    assert "Paris" in run_async(Agent("openai:chat").run("What is the capital of France?")).output


@pytest.mark.parametrize("model", ["openai:chat", "openai-chat:chat"])  # Responses, and chat completions
def test_pydantic_ai_tool_loop(model):
    assert "17" in run_async(Agent(model, tools=[get_weather]).run(QUESTION)).output


def test_pydantic_ai_typed_result():
    city = run_async(Agent("openai:chat", output_type=City).run("Paris is the capital of France.")).output
    assert city == City(name="Paris", country="France")


def test_the_agents_sdk_with_its_default_model():
    agents.set_tracing_disabled(True)
    agent = agents.Agent("Forecaster", tools=[agents.function_tool(get_weather)])
    assert "17" in run_async(agents.Runner.run(agent, QUESTION)).final_output


def test_llamaindex_with_its_default_models_and_chunks(granite):
    """It brings its tokenizer with it. The first text is one chunk, and two of the embedding model's windows."""
    fact = "The Hotel Aurora is in Lisbon."
    texts = ["The ferry leaves the north pier at seven every morning. " * 30, fact, "Interest rates rose."]
    index = VectorStoreIndex.from_documents([Document(text=text) for text in texts])
    reranker = JinaRerank(base_url=f"{granite.url}/v1", api_key="none", top_n=1)
    # Left alone it asks for a temperature of 0.1, and the answer must not vary.
    engine = index.as_query_engine(OpenAI(temperature=0), node_postprocessors=[reranker])
    answer = engine.query("In which city is the Hotel Aurora?")
    assert [source.text for source in answer.source_nodes] == [fact]
    assert "Lisbon" in answer.response


def test_llm(granite, tmp_path):
    model = {"model_id": "quartet", "model_name": "chat", "api_base": f"{granite.url}/v1", "supports_tools": True}
    (tmp_path / "extra-openai-models.yaml").write_text(json.dumps([model]))
    function = f'def get_weather(city: str):\n "Get the current weather in a city."\n return {FORECAST!r}\n'
    command = [sys.executable, "-m", "llm", "-m", "quartet", "--functions", function, QUESTION]
    environment = os.environ | {"LLM_USER_PATH": str(tmp_path)}
    assert "17" in subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)
