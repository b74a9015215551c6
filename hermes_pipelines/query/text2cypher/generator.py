"""Generate Cypher with an LLM, and request repairs until it passes every check and runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_pipelines.errors import HermesError
from hermes_pipelines.llm import LlmEndpoint
from hermes_pipelines.query.contract import QueryError, get_error_kind
from hermes_pipelines.query.sources import MAX_REPAIRS
from hermes_pipelines.query.text2cypher import completion, prompt, statement_checks
from hermes_pipelines.query.text2cypher.external_schema import ExternalGraphSchema
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.query.text2cypher.holdings_schema import HoldingsGraphSchema
from hermes_pipelines.query.text2cypher.reply_parser import TranslationError, extract_cypher
from hermes_pipelines.query.text2cypher.store import SavedTranslation


@dataclass
class CypherGenerator:
    """Generates Cypher for one question, counting calls and tokens even if it fails."""

    graph: AgentGraphReader
    endpoint: LlmEndpoint
    call_count: int = 0
    token_count: int = 0

    async def generate_translation(
        self, question: str, examples: Sequence[SavedTranslation], external: bool
    ) -> SavedTranslation:
        schema = ExternalGraphSchema(self.graph) if external else HoldingsGraphSchema(self.graph)
        instructions = prompt.build_instructions(schema.notes)
        message = prompt.build_initial_prompt(
            question, await schema.fetch_prompt_data(question), examples
        )
        for _ in range(1 + MAX_REPAIRS):
            self.call_count += 1
            reply = await completion.request_completion(self.endpoint, instructions, message)
            self.token_count += reply.token_count
            cypher = ""
            try:
                cypher = extract_cypher(reply)
                statement_checks.validate_statement(cypher, question, examples)
                await schema.validate_cypher(cypher)
                await self.graph.fetch_rows(cypher)
                return SavedTranslation(question, cypher, self.endpoint.model, external)
            except TranslationError:
                raise
            except HermesError as error:
                # Do not repair a timeout: a narrower query would answer a different question.
                if get_error_kind(error) not in ("invalid", "failed"):
                    raise QueryError(
                        get_error_kind(error), f"{error}\nThe Cypher was:\n{cypher}"
                    ) from None
                error_message = str(error)
                message += prompt.build_repair_prompt(cypher or reply.text, error_message)
        last_attempt = (
            f"\nThe last attempt was:\n{cypher[: statement_checks.MAX_CYPHER_LENGTH]}"
            if cypher
            else ""
        )
        raise TranslationError(
            f"The LLM produced no valid Cypher in {self.call_count} attempts. Rephrase the "
            "question, or write the query yourself. The last error: "
            f"{error_message}{last_attempt}"
        )
