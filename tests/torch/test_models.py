"""Whole models give the CPU's losses and tokens."""

import models
import torch
from support import Case


def train(make_model, make_data, device):
    torch.manual_seed(1)
    model, (inputs, labels) = make_model().to(device), [each.to(device) for each in make_data()]
    optimizer, losses = torch.optim.AdamW(model.parameters(), 0.02), []
    torch.manual_seed(2)
    for _ in range(12):
        optimizer.zero_grad()
        losses.append(torch.nn.functional.cross_entropy(model(inputs), labels))
        losses[-1].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    # This one depends on the running statistics.
    losses.append(torch.nn.functional.cross_entropy(model.eval()(inputs), labels))
    return torch.stack(losses).detach()


class Training(Case):
    def expect_the_cpus_losses(self, make_model, make_data):
        mine, theirs = train(make_model, make_data, "weir"), train(make_model, make_data, "cpu")
        self.assertEqual(mine.device.type, "weir")
        torch.testing.assert_close(mine.cpu(), theirs, rtol=1e-4, atol=1e-5)
        self.assertLess(theirs[-2], 0.75 * theirs[0])

    def test_a_convolutional_net_with_batch_norm(self):
        self.expect_the_cpus_losses(models.convolutional, models.images)

    def test_an_lstm(self):
        self.expect_the_cpus_losses(models.Recurrent, models.sentences)

    def test_a_transformer_with_dropout(self):
        self.expect_the_cpus_losses(models.Attentive, models.sentences)


class Pretrained(Case):
    def test_distilgpt2_gives_the_cpus_tokens(self):
        from transformers import AutoModelForCausalLM, AutoTokenizer

        name = "distilbert/distilgpt2"
        model, prompt = AutoModelForCausalLM.from_pretrained(name), "A weir is a low dam that is built across a"
        inputs = AutoTokenizer.from_pretrained(name)(prompt, return_tensors="pt")
        options = dict(
            max_new_tokens=6, do_sample=False, pad_token_id=0, output_logits=True, return_dict_in_generate=True
        )
        theirs = model.generate(**inputs, **options)
        mine = model.to("weir").generate(**inputs.to("weir"), **options)
        self.assert_same(mine.sequences, theirs.sequences)
        torch.testing.assert_close(torch.cat(mine.logits).cpu(), torch.cat(theirs.logits))
