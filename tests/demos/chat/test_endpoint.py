from gradio_client import Client


def test_sampling_that_a_call_leaves_out_is_the_models_own(granite):
    """That server's config file sets a temperature of 0."""
    client = Client(granite.url, verbose=False, analytics_enabled=False)

    def openings(**sampling):
        """Short, since on a shared server rounding decides the near ties that a longer answer meets."""
        return {client.predict("Invent a strange poem.", max_tokens=4, api_name="/chat", **sampling) for _ in range(8)}

    assert len(openings(temperature=2)) > 1
    [greedy] = openings(temperature=0)
    assert openings() == {greedy}


def test_an_answer_that_is_cut_off_comes_with_a_warning(granite):
    job = Client(granite.url, verbose=False, analytics_enabled=False).submit("A poem.", max_tokens=2, api_name="/chat")
    job.result()
    updates = job.communicator.updates
    logs = [getattr(updates.get_nowait(), "log", None) for _ in range(updates.qsize())]
    assert ("The answer was cut off after 2 tokens.", "warning") in logs
