import gradio as gr


def build(quartet):
    return gr.Button(), gr.Textbox()
