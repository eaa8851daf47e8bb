import type { JSX } from "preact";
import type { Principal } from "../../model/job.ts";
import { api } from "../data/api.ts";
import { useAction } from "../data/live.ts";
import { Card, Failure, Form, Heading } from "../parts/basics.tsx";
import { Brand } from "../parts/top-bar.tsx";

interface Props {
  error?: string;
  signedIn(session: { principal?: Principal }): void;
}

export function SignInPage({ error, signedIn }: Props): JSX.Element {
  const action = useAction();
  return (
    <Card>
      <Brand />
      <Heading title="Sign in" />
      <Form
        action={action}
        layout="stack"
        submit={async ({ token }) => signedIn(await api("POST /v1/session", { body: { token } }))}
      >
        <label>
          Token
          <input name="token" type="password" autocomplete="current-password" required />
        </label>
        <button type="submit" class="primary" disabled={action.busy}>
          Sign in
        </button>
      </Form>
      <Failure action={{ ...action, error: action.error ?? error }} />
      <p class="quiet small">
        <code>heddle console</code> prints a link that signs you in. An administrator makes tokens with{" "}
        <code>heddle token create</code>.
      </p>
    </Card>
  );
}
