"""The script that starts the report's kernel: IPython's own, however the machine configures it."""

from ipykernel.kernelapp import IPKernelApp


class PlainKernelApp(IPKernelApp):
    """A kernel that takes its settings from the command line alone."""

    def load_config_file(self, *_: object, **__: object) -> None:
        """Read no file.

        IPython would read ``/etc/ipython`` whatever ``IPYTHONDIR`` says. Google Colab's file there
        swaps in Colab's kernel and extension, which are made for Colab's own page.
        """


if __name__ == "__main__":
    PlainKernelApp.launch_instance()
