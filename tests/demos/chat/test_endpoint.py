from gradio_client import Client


def test_sampling_that_a_call_leaves_out_is_the_models_own(granite):
    """That server's config file sets a temperature of 0."""
    client = Client(granite.url, verbose=False, analytics_enabled=False)

    def poem(**sampling):
        return client.predict("Invent a strange poem.", max_tokens=24, api_name="/chat", **sampling)

    assert poem(temperature=2) != poem() == poem(temperature=0)
